"""The rates of a confusion matrix. The printed figures are caret's."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import RglmError
from rglm.inference.performance.confusion import confusionMatrix

TWO_CLASSES = """Confusion Matrix and Statistics

          Reference
Prediction   0   1
         0 122  50
         1   8   9

               Accuracy : 0.6931
                 95% CI : (0.6221, 0.758)
    No Information Rate : 0.6878
    P-Value [Acc > NIR] : 0.4726

                  Kappa : 0.113

 Mcnemar's Test P-Value : 7.303e-08

            Sensitivity : 0.15254
            Specificity : 0.93846
         Pos Pred Value : 0.52941
         Neg Pred Value : 0.70930
              Precision : 0.52941
                 Recall : 0.15254
                     F1 : 0.23684
             Prevalence : 0.31217
         Detection Rate : 0.04762
   Detection Prevalence : 0.08995
      Balanced Accuracy : 0.54550

       'Positive' Class : 1
"""


def text(result):
    return "\n".join(line.rstrip() for line in str(result).splitlines())


def test_every_way_in_gives_r_s_text(logit, births):
    guesses = logit.predict(type="class")
    for given in ([logit], [logit, births], [logit, dd.from_pandas(births, npartitions=2)]):
        assert text(confusionMatrix(*given, mode="everything")) == TWO_CLASSES
    for given in (
        [guesses[::-1], births.low],
        [logit.fitted() > 0.5, births.low.tolist()],
        [pd.crosstab(guesses, births.low)],
        [logit.confusion_matrix()],
    ):
        assert text(confusionMatrix(*given, positive=1, mode="everything")) == TWO_CLASSES
        assert confusionMatrix(*given).positive == "0"


def test_threshold_and_prevalence(logit, births):
    rates = confusionMatrix(logit, prevalence=0.1, newdata=births, threshold=0.3).byClass
    is_flagged = logit.fitted() > 0.3
    found, false_alarms = is_flagged[births.low == 1].mean(), is_flagged[births.low == 0].mean()
    assert rates["Pos Pred Value"] == pytest.approx(found / (found + 9 * false_alarms))
    never = confusionMatrix(logit, threshold=1, mode="everything")
    assert "Pos Pred Value :    NaN" in str(never) and "Precision :     NA" in str(never)
    assert rglm.tidy(never).set_index("term").estimate[["kappa", "specificity"]].tolist() == pytest.approx([0, 1])


def test_three_classes():
    names = ["a", "bbb", "cc"]
    table = pd.DataFrame([[6, 7, 5], [4, 6, 9], [5, 5, 3]], names, names)
    shown = text(confusionMatrix(table))
    assert "Prediction a bbb cc\n       a   6   7  5" in shown
    assert "Kappa : -0.0498\n\n Mcnemar's Test P-Value : 0.5805" in shown
    assert "Class: a Class: bbb Class: cc\nSensitivity            0.4000     0.3333    0.1765" in shown
    rates = confusionMatrix(table, prevalence={"cc": 0.5, "a": 0.2, "bbb": 0.3}).tidy()
    assert rates.query("term == 'prevalence'")[["class", "estimate"]].to_numpy().tolist()[2] == ["cc", 0.5]


def test_the_reference_orders_the_classes_and_gaps_are_counted():
    truth = pd.Categorical(["no", "yes", "yes", None], ["yes", "no"])
    with pytest.warns(rglm.DataWarning, match="leaves out the 1 rows"):
        assert confusionMatrix(["no"] * 4, truth).table.to_numpy().tolist() == [[0, 0], [2, 1]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: confusionMatrix(d.x / 9, d.y), "Turn probabilities into classes"),
        (lambda d: confusionMatrix(d.g.str.upper(), d.g), "'A', 'C'"),
        (lambda d: confusionMatrix(d.y, d.y, "yes"), "not a class"),
        (lambda d: confusionMatrix(d.g, d.g, "a"), "more than two"),
        (lambda d: confusionMatrix(d.g, d.g, prevalence={"a": 0.2}), "for each of"),
        (lambda d: confusionMatrix(d.y, d.y, threshold=0.2), "without a fit"),
        (lambda d: confusionMatrix(0 * d.y, 0 * d.y), "two classes"),
        (lambda d: confusionMatrix(d.y), "Write confusionMatrix"),
        (lambda d: confusionMatrix([[1, -2], [3, 4]]), "must hold counts"),
        (lambda d: confusionMatrix(np.arange(2000), np.arange(2000)), "limit"),
    ],
)
def test_refusals(call, words, frame):
    with pytest.raises(RglmError, match=words):
        call(frame)
