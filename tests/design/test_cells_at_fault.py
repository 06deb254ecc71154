"""An error about a cell says where the first such cell is."""

import pandas as pd
import pytest

import rglm

DATA = pd.DataFrame({"x": [1.5, 2, 4, 7, 8, 9], "g": list("ababab"), "k": [1, 1, 2, 2, 3, 3], "y": [1, 3, 2, 5, 4, 7]})


@pytest.mark.parametrize(
    ("column", "cell", "ending"),
    [("x", "60 kg", ""), ("x", "x", ", which repeats the header"), ("g", "c", ""), ("k", 4, "")],
)
def test_in_new_rows(column, cell, ending):
    new = DATA.assign(**{column: [*DATA[column][:4], cell, cell]}).set_axis(list("pqrstu"))
    with pytest.raises(rglm.DataError, match=rf"The first is in row t{ending}\.$"):
        rglm.lm("y ~ x + g + factor(k)", DATA).predict(new)


def test_in_the_rows_to_fit():
    with pytest.raises(rglm.DataError, match=r"looks numeric.* row 3, which repeats the header"):
        rglm.lm("y ~ x", DATA.assign(x=["1.5", "2", "4", "x", "8", "9"]))


def test_a_level_without_its_quotes():
    with pytest.raises(rglm.FormulaError, match='put it in quotes: "a"'):
        rglm.lm("y ~ x", DATA, subset="g == a")
