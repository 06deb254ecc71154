"""Compare random penalised paths with glmnet's. usage: python scripts/compare_lasso.py [COUNT]"""

import sys
from collections import Counter

import numpy as np
from r_bridge import ask_r

import rglm

IN_R = """function(case) {
  path <- function(...) glmnet::glmnet(matrix(unlist(case$x), length(case$y), byrow = T), unlist(case$y), case$family,
    weights = unlist(case$weights), offset = unlist(case$offset), alpha = case$alpha, nlambda = 30,
    penalty.factor = unlist(case$penalty_factor), standardize = case$standardize, intercept = case$intercept, ...)
  fit <- path(control = list(thresh = 1e-13, maxit = 1e6))
  list(lambda = I(fit$lambda), beta = t(as.matrix(coef(fit))))
}"""


def draw(seed: int) -> dict:
    rng = np.random.default_rng(seed)
    n, p, family = rng.integers(40, 120), rng.choice([3, 8, 20, 130], p=[0.3, 0.3, 0.3, 0.1]), seed % 3
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2
    eta = x[:, :3] @ rng.normal(0, 0.5, 3)
    y = [rng.normal(eta), 1.0 * (rng.logistic(eta) > 0), rng.poisson(np.exp(eta))][family]
    case = {"x": x * rng.uniform(0.5, 3, p), "y": y, "family": ["gaussian", "binomial", "poisson"][family]}
    case |= {"weights": rng.uniform(0.5, 2, n), "offset": rng.normal(0, 0.2, n), "alpha": rng.choice([0, 0.3, 1.0])}
    factors = np.append(rng.choice([0, 1.0]), rng.uniform(0.5, 2, p - 1))
    return case | {"penalty_factor": factors, "standardize": rng.random() < 0.7, "intercept": rng.random() < 0.8}


def objective(case: dict, fit, beta, lambdas):
    x, w, family, alpha = case["x"], case["weights"] / case["weights"].sum(), fit.family, case["alpha"]
    mu = family.linkinv(beta[:, 1:] @ x.T + beta[:, :1] + case["offset"])
    size = np.abs(beta[:, 1:]) * (np.sqrt(w @ (x - w @ x) ** 2) if case["standardize"] else 1)
    unit = np.sqrt(fit.nulldev / case["weights"].sum()) if family.is_least_squares else 1
    penalty = (alpha * size + (1 - alpha) * size**2 / 2 / unit) @ case["penalty_factor"] / case["penalty_factor"].mean()
    return family.unit_deviance(case["y"], np.clip(mu, -np.inf, family.mu_range[1] - 1e-16)) @ w / 2 + lambdas * penalty


def verdict(case: dict, theirs: dict) -> str:
    if "error" in theirs:
        return f"R gives up: {theirs['error']}"
    fit, lambdas, beta = rglm.glmnet(**case, nlambda=30), np.array(theirs["lambda"]), np.array(theirs["beta"])
    own, shared = fit.coef(s=lambdas).to_numpy().T, min(len(lambdas), len(fit.lambda_))
    if (objective(case, fit, own, lambdas) > objective(case, fit, beta, lambdas) + 1e-10).any():
        return "FAULT: rglm's objective is worse"
    if not np.allclose(fit.lambda_[:shared], lambdas[:shared], rtol=1e-4):
        return "FAULT: other penalties"
    if shared < max(len(lambdas), len(fit.lambda_)):
        return "the paths end at different points"
    if not np.allclose(own[1:], beta[1:], atol=1e-4, rtol=1e-4):
        return "R stops short of the minimum"
    return "agree" if case["alpha"] else "agree, but for a ridge path's first point, which R fits at infinity"


if __name__ == "__main__":
    cases = [draw(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 300)]
    answers = ask_r(IN_R, [{name: np.asarray(value).tolist() for name, value in case.items()} for case in cases])
    counts = Counter(map(verdict, cases, answers))
    print("\n".join(f"{count:4} {words}" for words, count in counts.most_common()))
    sys.exit(any(words.startswith("FAULT") for words in counts))
