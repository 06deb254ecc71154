"""ROC curves and DeLong's method. The printed figures are pROC's."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import DataWarning, RglmError, binomial, glm, roc
from rglm.inference.performance.delong import ci_auc, roc_test
from rglm.inference.performance.roc import auc


def is_paired(test):
    return "correlated" in test.method


def test_r_s_text(logit):
    smaller = logit.update(". ~ lwt")
    assert str(ci_auc(roc(logit), conf_level=0.9)) == "90% CI: 0.6205-0.7505 (DeLong)"
    assert str(roc_test(roc(logit), roc(smaller))).splitlines()[4:] == [
        "Z = 1.8684, p-value = 0.0617",
        "alternative hypothesis: true difference in AUC is not equal to 0",
        "95 percent confidence interval:",
        " -0.003547931  0.148397996",
        "sample estimates:",
        "AUC of roc1 AUC of roc2 ",
        "   0.685528    0.613103 ",
    ]
    unpaired = roc_test(logit, smaller, paired=False, alternative="less")
    assert "D = 1.206, df = 369.38, p-value = 0.8857" in str(unpaired)
    assert list(rglm.tidy(unpaired))[:5] == ["estimate1", "estimate2", "statistic", "p.value", "parameter"]


def test_against_every_pair_of_rows(frame):
    scores, is_case = np.array([frame.x.round(), frame.z.round(1) + frame.y]), frame.y == 1
    wins = (np.sign(scores[:, is_case, None] - scores[:, None, ~is_case]) + 1) / 2
    covariance = sum(np.cov(wins.mean(axis=side)) / wins.shape[3 - side] for side in (1, 2))
    areas, curves = wins.mean(axis=(1, 2)), [roc(frame.y, each) for each in scores]
    assert_allclose(ci_auc(curves[0]), areas[0] + rglm.qnorm([0.025, 0.5, 0.975]) * covariance[0, 0] ** 0.5)
    assert roc_test(*curves).statistic == pytest.approx((areas[0] - areas[1]) / ([1, -1] @ covariance @ [1, -1]) ** 0.5)


def test_the_ways_to_ask(logit, births):
    p, words = logit.fitted(), births.low.map({0: "normal", 1: "low"})
    areas = [
        auc(logit, births),
        auc(roc(births.low, p[::-1])),
        auc(response=births.low == 1, predictor=pl.Series(p.to_numpy())),
        auc(words.tolist(), p.tolist(), levels=["normal", "low"]),
        auc("low ~ log(p)", data=births.assign(p=p)),
        auc(births.low, pd.Categorical(p, ordered=True)),
    ]
    assert_allclose(areas, logit.roc().auc)
    with pytest.warns(rglm.RglmWarning, match="flipped"):
        flipped = roc(births.low, births.lwt)
    assert str(flipped) == "Data: lwt in 130 controls (low 0) > 59 cases (low 1).\nArea under the curve: 0.6131"
    assert flipped.thresholds[:2].tolist() == [np.inf, 245.5]
    assert roc(births.low, births.lwt, direction="<").auc == pytest.approx(1 - flipped.auc)


def test_equal_rows_are_tied_whatever_the_rounding(frame):
    fit = glm("y ~ I(k + 1e-15 * z)", binomial, frame)
    assert len(fit.roc().thresholds) == 4
    assert roc_test(fit, fit.update(". ~ k")).p_value == 1


def test_rows_are_paired_by_their_labels(logit, births):
    other, shuffled = logit.update(". ~ lwt"), births.sample(frac=1, random_state=0)
    wanted = roc_test(logit, other).statistic
    assert roc_test(logit, roc(other, shuffled)).statistic == pytest.approx(wanted)
    as_arrays = roc(shuffled.low.to_numpy(), other.predict(shuffled).to_numpy())
    assert roc_test(roc(logit, shuffled), as_arrays).statistic == pytest.approx(wanted)
    assert not is_paired(roc_test(roc(logit, births[::2]), roc(logit, births[1::2])))


def test_two_samples_with_the_same_outcomes_are_not_paired(make_frame):
    first, second = (glm("y ~ x", binomial, make_frame(60, seed).assign(y=[0] * 30 + [1] * 30)) for seed in (1, 2))
    with pytest.warns(DataWarning, match="other values of 'x'"):
        assert not is_paired(roc_test(first, second))
    assert is_paired(roc_test(first, second, paired=True))


def test_curves_that_only_overlap(logit, births):
    gappy = births.assign(lwt=births.lwt.mask(births.index % 10 == 0))
    other, complete = glm("low ~ lwt", binomial, gappy), gappy.dropna()
    wanted = roc_test(roc(logit, complete), other).statistic
    with pytest.warns(DataWarning, match="seem to share 170"):
        assert not is_paired(roc_test(logit, other))
    with pytest.warns(DataWarning, match="the 170 in both"):
        assert roc_test(logit, other, paired=True).statistic == pytest.approx(wanted)
    with pytest.warns(DataWarning):  # as in pROC, scores for the same rows stay paired where some are missing
        assert roc_test(roc(gappy.low, logit.fitted()), roc(gappy.low, -gappy.lwt)).statistic == pytest.approx(wanted)


def test_size_power_and_coverage():
    rng, y, found = np.random.default_rng(1), np.arange(200) % 2, []
    for _ in range(300):
        shared = rng.normal(size=200)
        a, b, weak = (roc(y, gap * y + shared + rng.normal(size=200), direction="<") for gap in (1, 1, 0.2))
        low, _, high = ci_auc(a)
        found.append([roc_test(a, b).p_value < 0.05, roc_test(a, weak).p_value < 0.05, low < rglm.pnorm(0.5) < high])
    size, power, coverage = np.mean(found, axis=0)
    assert 0.015 < size < 0.09 and power > 0.9 and 0.91 < coverage < 0.985


def test_a_perfect_curve_has_no_honest_interval():
    with pytest.warns(rglm.RglmWarning, match="no width"):
        assert ci_auc([0, 0, 1, 1], [1, 2, 3, 4]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: roc(d.x, d.y), "outcomes come before"),
        (lambda d: roc(d.g, d.x), "has 3"),
        (lambda d: roc(d.g, d.x, levels=["a", "z"]), "levels must be two"),
        (lambda d: roc(d.y, d.g), "In 'g', a number"),
        (lambda d: roc(d.y, d.x[1:]), "differ in length"),
        (lambda d: roc(d.y, d[["x", "z"]]), "one value for each row"),
        (lambda d: roc(d.y, d.x / 0), "infinite"),
        (lambda d: roc("y ~ x + z", d), "one score"),
        (lambda d: roc(d.y), "Write roc"),
        (lambda d: roc(glm("y ~ x", binomial, d), direction=">"), "never flipped"),
        (lambda d: auc(roc(d.y, d.x), direction="<"), "already made"),
        (lambda d: ci_auc([0, 0, 1], [1, 2, 3]), "2 cases"),
        (lambda d: ci_auc(d.y, d.x, method="bootstrap"), "Unknown method"),
        (lambda d: roc_test(roc(d.y, d.x), roc(d.b, d.x, direction="<"), paired=True), "cannot be paired"),
        (lambda d: roc_test(roc(d.y, d.y), roc(d.y, 0 * d.y)), "no error"),
    ],
)
def test_refusals(call, words, frame):
    with pytest.raises(RglmError, match=words):
        call(frame)


def test_weighted_and_grouped_rows_count_as_trials(births):
    table = births.groupby(["low", "smoke", "ui"]).size().reset_index(name="n")
    groups = births.groupby(["smoke", "ui"]).low.agg(s="sum", n="size").reset_index()
    single = glm("low ~ smoke + ui", binomial, births)
    expected = roc_test(single, single.update(". ~ ui")).p_value
    for response, data, weights in (("low", table, "n"), ("cbind(s, n - s)", groups, None), ("I(s/n)", groups, "n")):
        fit = glm(f"{response} ~ smoke + ui", binomial, data, weights=weights)
        for new in (None, data):
            assert_allclose(ci_auc(fit, new), ci_auc(single))
            assert rglm.confusionMatrix(fit, new).table.equals(rglm.confusionMatrix(single).table)
        assert roc_test(fit, fit.update(". ~ ui")).p_value == pytest.approx(expected)
        assert rglm.hoslem_test(fit).statistic == pytest.approx(rglm.hoslem_test(single).statistic)
    assert not is_paired(roc_test(fit, single))
    fit = glm("low ~ smoke + ui", binomial, table, weights="n")
    assert auc(fit, births, weights=1) == pytest.approx(auc(single))
    for new, words in ((births, "no column 'n'"), (table.assign(n=0.5), "whole"), (table.assign(n=1e9), "up to")):
        with pytest.raises(RglmError, match=words):
            auc(fit, new)


def test_coords_are_proc_s(births, logit):
    falling, rising = (roc(births.low, births.lwt, direction=side) for side in "><")
    assert_allclose(rglm.coords(falling, "best"), [[111, 0.7846154, 0.4237288]], rtol=1e-6)
    assert_allclose(rglm.coords(falling, [110, 110.5]).sensitivity, 0.4237288, rtol=1e-6)
    assert_allclose(rglm.coords(rising, 110), [[110, 0.1615385, 0.6440678]], rtol=1e-6)
    assert_allclose(rglm.coords(logit), rglm.coords(logit, roc(logit).thresholds))


def test_a_strange_outcome_is_blamed_on_its_column(births):
    births = births.assign(small=births.low.map({0: "no", 1: "yes"}))
    for measure in (auc, rglm.lift):
        with pytest.raises(RglmError, match=r"In 'small', .*'YES'") as caught:
            measure(glm("small ~ lwt", binomial, births), births.replace("yes", "YES"))
        assert "new_levels" not in str(caught.value)


def test_several_curves_are_named(logit):
    ax = rglm.plot_roc(logit.update(". ~ lwt"))
    assert ax.get_legend_handles_labels()[1] == ["AUC 0.613"]
    rglm.plot(roc(logit), label="full", ax=ax)
    assert ax.get_legend_handles_labels()[1] == ["low ~ lwt: AUC 0.613", "full: AUC 0.686"]
    plt.close("all")


def test_predictive_values_at_the_best_threshold(logit):
    found = rglm.coords(logit, "best", ret=["threshold", "ppv", "npv", "accuracy", "youden", "tp", "fp", "tn", "fn"])
    assert_allclose(found.iloc[0], [0.3395713, 0.452381, 0.8, 0.6455026, 1.290222, 38, 46, 84, 21], rtol=1e-6)
