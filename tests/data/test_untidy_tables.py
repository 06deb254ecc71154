"""Totals, merged cells and errors, as spreadsheets have them."""

import openpyxl
import pandas as pd
import pytest

from rglm import DataWarning, read_table

ROWS = [["shop", "n", "y", "grade"], [1, 2, 1.5, 3], [2, 3, 2.25, 1], [3, 5, 0.5, 2], [4, 7, 4.0, 2], [5, 1, 1.0, 3]]


def saved(rows, path, merged=()):
    if path.suffix == ".csv":
        path.write_text("".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows))
        return path
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    "last",
    [
        [["Total", 18, 9.25, None]],
        [["GRAND TOTAL (n=5):", 18, 1.85, 2]],
        [[None, 18, 9.25, None]],
        [["All", 18, 9.25, 11]],
        [["Total", None, 9.3, None], ["Source: a survey", None, None, None]],
    ],
)
def test_a_row_of_totals_gives_the_clean_table(name, last, tmp_path):
    clean = read_table(saved(ROWS, tmp_path / name))
    with pytest.warns(DataWarning, match="holds the totals of '[ny]'"):
        pd.testing.assert_frame_equal(read_table(saved([*ROWS, *last], tmp_path / name)), clean)


@pytest.mark.parametrize("last", [[6, 18, 9.25, 1], [None, 18, None, None]])
def test_a_row_that_only_resembles_one_stays(last, tmp_path):
    assert len(read_table(saved([*ROWS, last], tmp_path / "t.csv"))) == 6


@pytest.mark.parametrize(
    "rows",
    [
        [["knee", "n"], ["total", 1], ["partial", 2], ["partial", 1], ["total", 4]],
        [["season", "time"], ["Win", -1], ["Spr", 1], ["Sum", 0]],
        [["dose", "mg"], *([dose, 5 * dose] for dose in (1, 1, 2, 4, 8))],
        [["dose", "mg"], *([0.1 * 2**step, 0.3 * 2**step] for step in range(12))],
    ],
)
def test_real_rows_that_add_up_stay(rows, tmp_path):
    assert len(read_table(saved(rows, tmp_path / "t.csv"))) == len(rows) - 1


def test_a_total_that_is_no_sum_stays_with_a_warning(tmp_path):
    with pytest.warns(DataWarning, match="labelled 'Total', but holds no sum"):
        assert len(read_table(saved([*ROWS, ["Total", 4, 2.5, 1]], tmp_path / "t.csv"))) == 6


def test_a_merged_label_counts_for_each_of_its_rows(tmp_path):
    rows = [["A title"], [], ["g", "x"], ["a", 1], [None, 2], [None, None], ["b", 3], [None, 5], [None, 9]]
    table = read_table(saved(rows, tmp_path / "t.xlsx", ["A1:B1", "A4:A6", "A7:A8"]))
    assert table.g.fillna("").tolist() == ["a", "a", "b", "b", ""]


def test_rows_of_double_height_are_not_doubled(tmp_path):
    rows = [["g", "x"], [], ["a", 1], [], ["b", 3], []]
    merged = [f"{column}{top}:{column}{top + 1}" for column in "AB" for top in (1, 3, 5)]
    assert read_table(saved(rows, tmp_path / "t.xlsx", merged)).to_dict("list") == {"g": ["a", "b"], "x": [1, 3]}


def test_errors_are_missing_and_named(tmp_path):
    path = saved([["x", "y"], [1, 2], ["#N/A", 3], [4, "#DIV/0!"], [5, 6]], tmp_path / "t.xlsx")
    with pytest.warns(DataWarning, match=r"missing: #DIV/0! in B4\.$"):
        assert read_table(path).isna().sum().tolist() == [1, 1]
