"""R's distribution functions. They are NumPy ufuncs underneath, so pandas labels are kept."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.errors import as_numbers
from rglm.loading import special


def _array(values: Any) -> Any:
    is_numeric = isinstance(values, Real) or (
        hasattr(values, "__array_ufunc__") and np.asarray(values).dtype.kind != "O"
    )
    return values if is_numeric else as_numbers("Each argument", values)


def _standardised(q: Any, location: Any, scale: Any) -> Any:
    with np.errstate(all="ignore"):
        return np.divide(np.subtract(_array(q), _array(location)), _spread(scale))


def _spread(scale: Any) -> Any:
    """NaN where it is negative, as in R."""
    return _array(scale) + np.where(np.less(_array(scale), 0), np.nan, 0)


def _signed(values: Any, lower_tail: bool) -> Any:
    return _array(values) if lower_tail else -_array(values)


@public
def plogis(q: Any, location: Any = 0, scale: Any = 1, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The logistic distribution function, which turns a logit into a probability. In R: `plogis`.

    Args:
        q: Quantiles.
        location: The centre.
        scale: The spread.
        lower_tail: Whether probabilities are of the lower tail.
        log_p: Whether they are logarithms.

    Returns:
        Probabilities, with the labels of `q`.

    Examples:
        >>> plogis(1).round(4)
        0.7311
    """
    return (special.log_expit if log_p else special.expit)(_signed(_standardised(q, location, scale), lower_tail))


@public
def qlogis(p: Any, location: Any = 0, scale: Any = 1, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The logistic quantile function, which turns a probability into a logit. In R: `qlogis`.

    Args:
        p: Probabilities.
        location: The centre.
        scale: The spread.
        lower_tail: Whether probabilities are of the lower tail.
        log_p: Whether they are logarithms.

    Returns:
        Quantiles, with the labels of `p`.

    Examples:
        >>> qlogis(0.75).round(4)
        1.0986
    """
    with np.errstate(all="ignore"):
        logit = _array(p) - np.log(-np.expm1(_array(p))) if log_p else special.logit(_array(p))
    return _array(location) + _spread(scale) * _signed(logit, lower_tail)


@public
def pnorm(q: Any, mean: Any = 0, sd: Any = 1, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The normal distribution function. In R: `pnorm`.

    Args:
        q: Quantiles.
        mean: The mean.
        sd: The standard deviation.
        lower_tail: Whether probabilities are of the lower tail.
        log_p: Whether they are logarithms.

    Returns:
        Probabilities, with the labels of `q`.

    Examples:
        >>> pnorm(1.96).round(4)
        0.975
    """
    return (special.log_ndtr if log_p else special.ndtr)(_signed(_standardised(q, mean, sd), lower_tail))


@public
def qnorm(p: Any, mean: Any = 0, sd: Any = 1, lower_tail: bool = True, log_p: bool = False) -> Any:
    """The normal quantile function. In R: `qnorm`.

    Args:
        p: Probabilities.
        mean: The mean.
        sd: The standard deviation.
        lower_tail: Whether probabilities are of the lower tail.
        log_p: Whether they are logarithms.

    Returns:
        Quantiles, with the labels of `p`.

    Examples:
        >>> qnorm(0.975).round(4)
        1.96
    """
    return _array(mean) + _spread(sd) * _signed((special.ndtri_exp if log_p else special.ndtri)(_array(p)), lower_tail)


@public
def pchisq(q: Any, df: Any, *, lower_tail: bool = True) -> Any:
    """The chi-squared distribution function. In R: `pchisq`.

    Args:
        q: Quantiles.
        df: The degrees of freedom.
        lower_tail: Whether probabilities are of the lower tail.

    Returns:
        Probabilities, with the labels of `q`.

    Examples:
        >>> pchisq(3.84, 1, lower_tail=False).round(4)
        0.05
    """
    return (special.chdtr if lower_tail else special.chdtrc)(_array(df), np.maximum(_array(q), 0))


@public
def qchisq(p: Any, df: Any, *, lower_tail: bool = True) -> Any:
    """The chi-squared quantile function. In R: `qchisq`.

    Args:
        p: Probabilities.
        df: The degrees of freedom.
        lower_tail: Whether probabilities are of the lower tail.

    Returns:
        Quantiles, with the labels of `p`.

    Examples:
        >>> qchisq(0.95, 2).round(4)
        5.9915
    """
    return 2 * (special.gammaincinv if lower_tail else special.gammainccinv)(_array(df) / 2, _array(p))


@public
def pt(q: Any, df: Any, *, lower_tail: bool = True) -> Any:
    """Student's t distribution function. In R: `pt`.

    Args:
        q: Quantiles.
        df: The degrees of freedom.
        lower_tail: Whether probabilities are of the lower tail.

    Returns:
        Probabilities, with the labels of `q`.

    Examples:
        >>> pt(2, 10).round(4)
        0.9633
    """
    return special.stdtr(_array(df), _signed(q, lower_tail))


@public
def qt(p: Any, df: Any, *, lower_tail: bool = True) -> Any:
    """Student's t quantile function. In R: `qt`.

    Args:
        p: Probabilities.
        df: The degrees of freedom.
        lower_tail: Whether probabilities are of the lower tail.

    Returns:
        Quantiles, with the labels of `p`.

    Examples:
        >>> qt(0.975, 10).round(4)
        2.2281
    """
    quantile = special.stdtrit(_array(df), _array(p))
    return _signed(np.copysign(quantile, _array(p) - 0.5), lower_tail)


@public
def pf(q: Any, df1: Any, df2: Any, *, lower_tail: bool = True) -> Any:
    """The F distribution function. In R: `pf`.

    Args:
        q: Quantiles.
        df1: The numerator's degrees of freedom.
        df2: The denominator's.
        lower_tail: Whether probabilities are of the lower tail.

    Returns:
        Probabilities, with the labels of `q`.

    Examples:
        >>> pf(4, 2, 20, lower_tail=False).round(4)
        0.0346
    """
    # At 1e15 degrees of freedom the distribution is its limit, which SciPy does not take at infinity.
    a, b = np.minimum(_array(df1), 1e15) / 2, np.minimum(_array(df2), 1e15) / 2
    with np.errstate(all="ignore"):
        odds = np.maximum(_array(q), 0) * a / b
        share, rest = 1 / (1 + 1 / odds), 1 / (1 + odds)
    # Whichever is smaller keeps its digits. SciPy 1.15's own F functions lose them at large degrees of freedom.
    is_low = np.asarray(share < rest)
    a, b, x = np.where(is_low, a, b), np.where(is_low, b, a), np.where(is_low, share, rest)
    below, is_direct = special.betainc(a, b, x), is_low == lower_tail
    tail = np.where(is_direct, below, 1 - below)
    loses_digits = ~is_direct & (tail < 0.1)  # only there is betaincc worth ten times the time
    tail[loses_digits] = special.betaincc(a[loses_digits], b[loses_digits], x[loses_digits])
    return tail + 0 * share  # the sum restores labels
