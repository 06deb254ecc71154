"""Each library's fastest way from a data frame to coefficients and standard errors.

A peer takes the workload and its frame, does any conversion that its users would not need, and returns the
function to time. That function gives the slopes of the numeric columns with their errors, which every coding shares.
"""

import numpy as np

_DENSE_LIMIT = 6e7  # entries of a dense model matrix, beyond which libraries that build one are not run


class Unsupported(Exception):
    pass


def _slopes(work, names, estimates, errors=None):
    places = [list(names).index(name) for name in work.columns[: work.numbers]] or [0]
    return np.asarray(estimates)[places], None if errors is None else np.asarray(errors)[places]


def _complete(work, frame):
    return frame.dropna() if work.missing else frame


def with_rglm(work, frame):
    import rglm

    def run():
        fit = rglm.glm(
            work.formula, getattr(rglm, work.family)(work.link), frame, weights="w" if work.weighted else None
        )
        return fit.vcov(), fit

    return run, lambda v, fit: _slopes(work, v.index, fit.coefficients, np.sqrt(np.diag(v)))


def with_statsmodels(work, frame):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    if work.rows * work.width > _DENSE_LIMIT:
        raise Unsupported
    # Its Newton-based classes, and OLS, are faster than its GLM.
    special = {"logit": smf.logit, "probit": smf.probit} if work.family == "binomial" else {}
    special |= {"log": smf.poisson} if work.family == "poisson" else {"identity": smf.ols}

    def run():
        if work.link in special and not work.weighted:
            result = special[work.link](work.formula, frame).fit(**({} if work.link == "identity" else {"disp": 0}))
        else:
            family = getattr(sm.families, work.family.capitalize())(
                getattr(sm.families.links, work.link.capitalize())()
            )
            result = smf.glm(work.formula, frame, family=family, freq_weights=frame.w if work.weighted else None).fit()
        return result.params, result.bse

    return run, lambda params, errors: _slopes(work, params.index, params, errors)


def with_glum(work, frame):
    import glum

    if work.link == "probit" or "bs(" in work.extra_terms:
        raise Unsupported
    family = {"Gamma": "gamma", "gaussian": "normal"}.get(work.family, work.family)
    settings = {"family": family, "link": work.link, "alpha": 0, "gradient_tol": 1e-6, "drop_first": True}
    settings |= {"robust": False, "expected_information": True}

    def run():
        rows = _complete(work, frame)
        options = {"sample_weight": rows.w if work.weighted else None, "store_covariance_matrix": True}
        if work.extra_terms:
            return (glum.GeneralizedLinearRegressor(formula=work.formula, **settings).fit(rows, **options),)
        x = rows[work.columns]
        x = x.astype(dict.fromkeys(work.columns[work.numbers :], "category")) if work.as_text else x
        return (glum.GeneralizedLinearRegressor(**settings).fit(x, rows.y, **options),)

    def read(model):
        errors = np.sqrt(np.diag(model.covariance_matrix_))
        return _slopes(work, ["", *model.feature_names_], [model.intercept_, *model.coef_], errors)

    return run, read


def with_rustystats(work, frame):
    import polars
    import rustystats

    if work.link == "probit" or work.extra_terms:
        raise Unsupported
    table = polars.from_pandas(frame)
    terms = {name: {"type": "linear" if name[0] == "x" else "categorical"} for name in work.columns}

    def run():
        rows, weights = table.drop_nulls() if work.missing else table, "w" if work.weighted else None
        result = rustystats.glm_dict(
            "y", terms, rows, family=work.family.lower(), link=work.link, weights=weights
        ).fit()
        return result.feature_names, result.params, result.bse()

    return run, lambda *parts: _slopes(work, *parts)


def with_sklearn(work, frame):
    """It gives no standard errors, so it does less than the others."""
    import pandas as pd
    from scipy import sparse
    from sklearn import linear_model
    from sklearn.preprocessing import OneHotEncoder

    if work.link == "probit" or work.extra_terms:
        raise Unsupported
    newton = {"solver": "newton-cholesky", "tol": 1e-8}
    make = {
        "binomial": lambda: linear_model.LogisticRegression(C=np.inf, **newton),
        "poisson": lambda: linear_model.PoissonRegressor(alpha=0, **newton),
        "Gamma": lambda: linear_model.GammaRegressor(alpha=0, **newton),
        "gaussian": lambda: linear_model.Ridge(alpha=0, solver="cholesky"),
    }[work.family]
    numbers, factors = work.columns[: work.numbers], work.columns[work.numbers :]

    def run():
        rows = _complete(work, frame)
        if work.width > 60 and factors:
            x = sparse.hstack(
                [rows[numbers].to_numpy(), OneHotEncoder(drop="first").fit_transform(rows[factors])], "csr"
            )
        else:
            x = pd.get_dummies(rows[work.columns], drop_first=True).to_numpy(float)
        return (make().fit(x, rows.y, sample_weight=rows.w if work.weighted else None),)

    return run, lambda model: _slopes(work, ["", *numbers], np.append(model.intercept_, model.coef_))


PEERS = {
    "rglm": with_rglm,
    "statsmodels": with_statsmodels,
    "glum": with_glum,
    "rustystats": with_rustystats,
    "scikit-learn": with_sklearn,
}
