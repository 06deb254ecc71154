"""An odds ratio three ways: from the table, by Woolf's method, and from a logistic regression."""

import numpy as np
import pandas as pd

from rglm import binomial, coef, confint_default, glm, odds_ratio

# Of 27 people aged 55 or more, 21 had coronary disease. Of 73 younger ones, 22 did.
people = pd.DataFrame({"older": [1] * 27 + [0] * 73, "disease": [1] * 21 + [0] * 6 + [1] * 22 + [0] * 51})
table = pd.crosstab(people.disease, people.older)
print(table)

print(f"\nFrom the table: {(21 / 6) / (22 / 51):.6f}")

woolf = odds_ratio(table)
print(f"Woolf's method: {woolf.estimate:.6f}, from {woolf.conf_low:.6f} to {woolf.conf_high:.6f}")

# With one 0/1 predictor, the slope is the log of the same odds ratio, and its Wald interval is Woolf's.
fit = glm("disease ~ older", family=binomial(), data=people)
print(f"exp(coef):      {np.exp(coef(fit))['older']:.6f}")
print("\nOn the log scale:", confint_default(fit, "older"), sep="\n")
