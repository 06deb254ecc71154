"""Low birth weight (Hosmer and Lemeshow): a logistic model, and where its standard errors come from."""

from pathlib import Path

import numpy as np

from rglm import binomial, coef, fitted, glm, logLik, model_matrix, predict, read_table, summary, vcov

births = read_table(Path(__file__).parents[1] / "data" / "birthwt.csv")
fit = glm("low ~ lwt + factor(race)", family=binomial(), data=births)
print(summary(fit))
print(logLik(fit))
print(vcov(fit).to_string(float_format="%.9f"))

# The covariance is the inverse of X'VX, where V holds each row's binomial variance.
X, p = model_matrix(fit), fitted(fit)
from_formula = np.linalg.inv(X.T @ X.mul(p * (1 - p), axis=0))
print("\nEqual to the inverse of X'VX:", np.allclose(vcov(fit), from_formula, rtol=1e-3))

# It is also the inverse of minus the curvature of the log-likelihood, which differences can measure.
beta, sizes = coef(fit).to_numpy(), 0.01 * np.sqrt(np.diag(vcov(fit)))


def second_difference(a, b):
    return sum(i * j * logLik(fit, at=beta + i * a + j * b) for i in (-1, 1) for j in (-1, 1)) / 4


hessian = np.array([[second_difference(a, b) for a in np.diag(sizes)] for b in np.diag(sizes)]) / np.outer(sizes, sizes)
print("Equal to the inverse of minus the Hessian:", np.allclose(vcov(fit), np.linalg.inv(-hessian), rtol=1e-2))

# An interval is built for the logit, where the estimate is nearly normal, and then turned into probabilities.
mother = {"lwt": 100, "race": 2}
logit = predict(fit, mother, se_fit=True)
print(f"\nA mother of 100 lb and race 2: logit {logit.fit[0]:.7f}, standard error {logit.se_fit[0]:.7f}")
print(predict(fit, mother, type="response", interval="confidence").to_string(float_format="%.7f"))
