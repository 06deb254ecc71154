"""Files as people save them read as the clean file does."""

import csv
import warnings

import numpy as np
import pandas as pd
import pytest
import rdata

from rglm import ArgumentError, DataError, read_table


def text(frame, **options):
    return frame.to_csv(**{"index": False, "na_rep": "NA", "lineterminator": "\n"} | options)


def numbered(frame):
    return frame.set_axis([str(number) for number in range(1, len(frame) + 1)])


def with_blank_rows(frame, blank):
    lines = text(frame).splitlines()
    return "\n".join(["", lines[0], *lines[1:4], blank, *lines[4:], blank, blank])


QUOTED = {"quoting": csv.QUOTE_NONNUMERIC}
WAYS = {
    "tabs": lambda d: text(d, sep="\t"),
    "semicolons": lambda d: text(d, sep=";"),
    "decimal commas": lambda d: text(d, sep=";", decimal=","),
    "tabs and decimal commas": lambda d: text(d, sep="\t", decimal=","),
    "quoted decimal commas": lambda d: text(d, decimal=","),
    "spaces": lambda d: text(d, sep=" "),
    "spaces and decimal commas": lambda d: text(d, sep=" ", decimal=","),
    "write.table": lambda d: text(numbered(d), sep=" ", index=True, index_label=False, **QUOTED),
    "write.table with tabs": lambda d: text(numbered(d), sep="\t", index=True, index_label=False),
    "write.csv": lambda d: text(numbered(d), index=True, **QUOTED),
    "byte-order mark": lambda d: "\ufeff" + text(d),
    "CRLF": lambda d: text(d, lineterminator="\r\n"),
    "CR": lambda d: text(d, lineterminator="\r"),
    "empty cells": lambda d: text(d, na_rep=""),
    "empty lines": lambda d: with_blank_rows(d, ""),
    "rows of separators": lambda d: with_blank_rows(d, "," * (d.shape[1] - 1)),
    "title": lambda d: "Our study, 2019; wave 1\n" + text(d),
    "padded title": lambda d: "Our study" + ";" * (d.shape[1] - 1) + "\n\n" + text(d, sep=";"),
    "title above spaces": lambda d: "Results of the study\n\n" + text(d, sep=" "),
    "spaces after commas": lambda d: text(d).replace(",", " , "),
    "trailing separators": lambda d: text(d).replace("\n", ",\n"),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ["birthwt", "ships", "quine", "YouthRisk2009"])
def test_ways_of_saving(way, name, root, tmp_path):
    clean = read_table(root / "data" / f"{name}.csv")
    clean["share"] = (clean.index + 1) / 16
    (tmp_path / "data.txt").write_text(WAYS[way](clean), encoding="utf-8", newline="")
    pd.testing.assert_frame_equal(read_table(tmp_path / "data.txt"), clean)


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("g,x\nNone,1\nnull,2\n", {"g": ["None", "null"], "x": [1, 2]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("a,b\n1,5\n2,25\n", {"a": [1, 2], "b": [5, 25]}),
        ("lwt,race\n100,2\n", {"lwt": [100], "race": [2]}),
        ("a,b\nu v,w\nx y,z\n", {"a": ["u v", "x y"], "b": ["w", "z"]}),
        ("   x    y\n 1.5   10\n12.5    2\n", {"x": [1.5, 12.5], "y": [10, 2]}),
        ("x;y\n1.234,5;1\n2,5;2\n", {"x": [1234.5, 2.5], "y": [1, 2]}),
        ("y g\n1 'New York'\n2 'Los Angeles'\n", {"y": [1, 2], "g": ["New York", "Los Angeles"]}),
        ('"y"\t"g"\n1\t"5\\" pipe"\n', {"y": [1], "g": ['5" pipe']}),
        ("Passengers\nlived\tsex\nyes\tf\nyes\tm\n", {"lived": ["yes", "yes"], "sex": ["f", "m"]}),
        ("Survey of passengers\nlived,sex\nyes,f\nyes,m\n", {"lived": ["yes", "yes"], "sex": ["f", "m"]}),
        ("l,sex\nT,F\nF,F\n", {"l": [True, False], "sex": ["F", "F"]}),
        ("y;x\n" + "1;1.234,5\n" * 600 + "2;2.5\n", {"y": [1] * 600 + [2], "x": ["1.234,5"] * 600 + ["2.5"]}),
        ("town,2019,2020\nA,1,2\nB,3,4\n", {"town": ["A", "B"], "2019": [1, 3], "2020": [2, 4]}),
    ],
)
def test_small_files(content, wanted, tmp_path):
    (tmp_path / "data.csv").write_text(content)
    assert read_table(tmp_path / "data.csv").to_dict("list") == wanted


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"x\ty\n1,234\t1\n2,500\t2\n", "decimal mark or a thousands"),
        (b"x,y\nkg,cm\n1,2\n3,4\n5,6\n", "both look like a header"),
        (b"1,2\n3,4\n5,6\n", "no header"),
        (b"x,y\n1,2\n3,4,5\n6,7\n8,9\n", "line 3"),
        ("x,caf\xe9\n1,2\n".encode("cp1252"), "encoding"),
        (b'a,b,c\n1,"5 in,2\n0,x,3\n1,"7 in,6\n0,y,1\n', "quote opened on line 2"),
        (b"", "no table"),
    ],
)
def test_ambiguous_files_name_the_cause(content, words, tmp_path):
    (tmp_path / "data.csv").write_bytes(content)
    with pytest.raises(DataError, match=words):
        read_table(tmp_path / "data.csv")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("d.parquet", lambda d, path: d.to_parquet(path)),
        ("d.dta", lambda d, path: d.to_stata(path, write_index=False)),
        ("d.rds", lambda d, path: rdata.write_rds(path, d)),
        ("d.RData", lambda d, path: rdata.write_rda(path, {"d": d})),
    ],
)
def test_other_formats_keep_levels_in_order(name, write, frame, tmp_path):
    frame["f"] = frame.f.cat.rename_categories(pd.Index(frame.f.cat.categories, dtype=object))
    write(frame[["x", "f"]].set_axis(pd.RangeIndex(1, 121)), tmp_path / name)
    read = read_table(tmp_path / name)
    assert list(read.f.cat.categories) == ["lo", "mid", "hi"]
    assert not read.f.cat.ordered
    assert read.x.tolist() == frame.x.tolist()


def test_a_workbook_with_a_title(births, tmp_path):
    with pd.ExcelWriter(tmp_path / "d.xlsx") as workbook:
        births.to_excel(workbook, index=False, startrow=2)
        workbook.sheets["Sheet1"]["A1"] = "Births in 1986"
    pd.testing.assert_frame_equal(read_table(tmp_path / "d.xlsx"), births)


def test_a_missing_extra_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "d.rds").touch()
    monkeypatch.setitem(__import__("sys").modules, "rdata", None)
    with pytest.raises(ImportError, match=r"rdata.*\[files\]"):
        read_table(tmp_path / "d.rds")


def test_a_partly_labelled_stata_number_stays_a_number(births, tmp_path):
    births.to_stata(tmp_path / "d.dta", write_index=False, value_labels={"age": {45: "refused"}})
    with pytest.warns(UserWarning, match="'age'.*refused"):
        assert read_table(tmp_path / "d.dta").age.tolist() == births.age.tolist()


def test_compressed_text(births, tmp_path):
    births.to_csv(tmp_path / "d.csv.gz", index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "d.csv.gz"), births)


@pytest.mark.parametrize("title", ["", "Our survey\n"])
@pytest.mark.parametrize("last_name", ["stage", "tumour stage"])
@pytest.mark.parametrize("sep", [",", ";", "\t", "|"])
@pytest.mark.parametrize("labels", [["Stage 1", "Stage 2"], ["18 to 24", "25 to 34"], ["5 mg", "10 mg"]], ids=str)
def test_spaces_in_labels_are_not_the_separator(title, last_name, sep, labels, tmp_path):
    table = pd.DataFrame({"outcome": ["died", "lived"] * 6, "sex": ["F", "M", "M"] * 4, last_name: labels * 6})
    (tmp_path / "d.csv").write_text(title + text(table, sep=sep))
    assert read_table(tmp_path / "d.csv").to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize("labels", [["Stage 1"], ["Stage 1", "Stage 2"], ["New York", "New York", "San Jose"]], ids=str)
def test_one_column_of_labels_is_not_split(labels, tmp_path):
    (tmp_path / "d.csv").write_text("\n".join(["g", *labels, ""]))
    assert read_table(tmp_path / "d.csv").to_dict("list") == {"g": labels}


def with_row_at(above, sep, row, folder):
    lines = [sep.join("ygx"), *[sep.join("102")] * above, row, *[sep.join("713")] * 9]
    (folder / "d.txt").write_text("\n".join(lines) + "\n")
    return folder / "d.txt"


@pytest.mark.parametrize("above", [3, 3000])
@pytest.mark.parametrize(
    ("sep", "row"),
    [
        (" ", "1 5"),
        (" ", "1 5 6 7"),
        (",", "1,5,6,7"),
        (",", "Total"),
        (",", '1,"5 in,2\n0,"7 in,3'),
        (",", '1,",2\n0,1,3\n1,",6'),
        (",", '1,"5,2'),
    ],
)
def test_a_bad_row_is_named_wherever_it_is(above, sep, row, tmp_path):
    with pytest.raises(DataError, match=f"line {above + 2} "):
        read_table(with_row_at(above, sep, row, tmp_path))


@pytest.mark.parametrize("above", [3, 3000])
@pytest.mark.parametrize(
    ("sep", "row", "wanted"),
    [
        ("\t", "1\t2,5\t2", 2.5),
        (";", "1;2.5;2", 2.5),
        (",", "1,5,2,,", 5),
        (",", "1,5", 5),
        (",", "NA,NA,NA", np.nan),
        (",", ",,\n1,5,2", 5),
        (",", '""," ",\n1,5,2', 5),
        (",", '1,"two\n\nlines",2', "two\n\nlines"),
        ("\t", '1\t"5\\" pipe"\t2', '5" pipe'),
    ],
)
def test_an_unusual_row_is_read_wherever_it_is(above, sep, row, wanted, tmp_path):
    table = read_table(with_row_at(above, sep, row, tmp_path))
    assert table.shape == (above + 10, 3)
    np.testing.assert_equal(table.g[above], wanted)


@pytest.mark.parametrize("above", [3, 3000])
def test_an_ambiguous_mark_is_named_wherever_it_is(above, tmp_path):
    with pytest.raises(DataError, match=r"'1\.234' may have"):
        read_table(with_row_at(above, ";", "1;1.234;2", tmp_path))


@pytest.mark.parametrize("way", ["tabs", "decimal commas", "tabs and decimal commas", "spaces after commas"])
def test_every_digit_is_kept(way, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300) * 10.0 ** rng.integers(-6, 6, 300), "id": 2**53 + np.arange(300)})
    table["gaps"] = table.id.astype("Int64").mask(table.index == 1)
    (tmp_path / "d.csv").write_text(WAYS[way](table))
    pd.testing.assert_frame_equal(read_table(tmp_path / "d.csv"), table, check_exact=True)


def test_text_leaves_the_other_columns_as_they_were(tmp_path):
    (tmp_path / "data.csv").write_text("x, code ,n,g\n1.5,007,1, a\n2,NA,2,b\n,010 ,3,a\n,,,")
    plain, table = read_table(tmp_path / "data.csv"), read_table(tmp_path / "data.csv", text=["code"])
    assert table.code.fillna("none").tolist() == ["007", "none", "010"]
    pd.testing.assert_frame_equal(table.drop(columns="code"), plain.drop(columns="code"))


def test_codes_too_long_for_an_integer_stay_apart(tmp_path):
    codes = ["89014103211118510720", "89014103211118510721"]
    (tmp_path / "d.csv").write_text("\n".join(["id", *codes]))
    assert read_table(tmp_path / "d.csv").id.tolist() == codes


@pytest.mark.parametrize(
    ("stored", "options", "wanted"),
    [
        (["1", "2", "3"], {}, [1, 2, 3]),
        ([1.5, " 2.25", 3], {}, [1.5, 2.25, 3]),
        (["1,5", "2,25", "3"], {}, [1.5, 2.25, 3]),
        (["1,500", "2", "3"], {"decimal": "."}, [1500, 2, 3]),
        (["007", "12", "13"], {}, ["007", "12", "13"]),
        (["1.1", "1.10", "1.2"], {}, ["1.1", "1.10", "1.2"]),
        ([1001, 1002, 1.5], {"text": ["k"]}, ["1001", "1002", "1.5"]),
        ([1001, None, 1002], {"text": ["k"]}, ["1001", "1002"]),
        ([True, False, True], {}, [True, False, True]),
        (pd.date_range("2020-01-01", periods=3), {}, list(pd.date_range("2020-01-01", periods=3))),
    ],
)
def test_workbook_cells(stored, options, wanted, tmp_path):
    pd.DataFrame({"y": [2, 0, 5], "k": stored}).to_excel(tmp_path / "d.xlsx", index=False)
    assert read_table(tmp_path / "d.xlsx", **options).k.dropna().tolist() == wanted


@pytest.mark.parametrize(("name", "write"), [("d.csv", pd.DataFrame.to_csv), ("d.xlsx", pd.DataFrame.to_excel)])
def test_text_must_name_a_column(name, write, tmp_path):
    write(pd.DataFrame({"y": [2, 0], "zip": [1001, 1002]}), tmp_path / name, index=False)
    with pytest.raises(DataError, match=r"'Zip'.*Did you mean 'zip'"):
        read_table(tmp_path / name, text=["Zip"])


@pytest.mark.parametrize("options", [{"skip": -1}, {"skip": 1.5}, {"decimal": ";"}], ids=str)
def test_invalid_arguments(options, root):
    with pytest.raises(ArgumentError, match=next(iter(options))):
        read_table(root / "data" / "ships.csv", **options)


def test_a_wide_table_takes_a_new_column_without_a_warning(tmp_path):
    pd.DataFrame(np.eye(120)).add_prefix("x").to_csv(tmp_path / "wide.csv", index=False)
    table = read_table(tmp_path / "wide.csv")
    with warnings.catch_warnings(action="error"):
        table["new"] = 1
    assert table.shape == (120, 121)
