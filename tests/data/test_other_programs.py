"""Values keep their meaning when read from other programs' files. R wrote those in `files/`, with `make.R`."""

import sys
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import rdata

from rglm import ArgumentError, DataError, MissingExtraError, gaussian, glm, read_table

FILES = Path(__file__).parent / "files"
LONG = 2**53 + 1


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column.tolist()]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("series", [2, 0, 5, None]),
        ("long", [LONG, -1, None, 0]),
        ("declared", [1, None, None, 2]),
        ("declared_text", ["a", None, None, "b"]),
        ("labelled", [1, 2, None, 1]),
        ("weeks", [1, 2.5, None, 4]),
        ("clock", [1, 90000, 3, None]),
        ("as_is", ["é", None, "ü", ""]),
        ("spelt", ["0.3", None, "1e+05", "2"]),
        ("grade", ["lo", "hi", "lo", None]),
        ("truth", [True, None, False, True]),
        ("scaled", [0, 0.5, 1, 1.5]),
        ("pair.2", [5, 6, 7, 8]),
    ],
)
def test_r_columns_keep_their_values(name, wanted):
    assert cells(read_table(FILES / "columns.rds")[name]) == wanted


def test_r_dates_and_times_are_those_that_r_shows():
    table = read_table(FILES / "columns.rds")
    assert [day.isoformat()[:10] for day in table.day] == ["2020-01-01", "NaT", "9999-12-31", "1500-01-01"]
    assert [str(time) for time in table.berlin[:3]] == ["2024-03-01 00:00:00+01:00", "2024-07-01 00:30:00+02:00", "NaT"]


@pytest.mark.parametrize(
    ("name", "r_class"),
    [
        ("listed", "list"),
        ("nested", "data.frame"),
        ("broken_down", "POSIXlt"),
        ("money", "cents"),
        ("subclass", "weekly"),
        ("nowhere", "POSIXct"),
    ],
)
def test_an_unknown_r_class_is_refused_only_when_used(name, r_class):
    table = read_table(FILES / "columns.rds")
    assert glm("scaled ~ 1", gaussian, table).coef().tolist() == pytest.approx([0.75])
    with pytest.raises(DataError, match=f"'{name}'.*'{r_class}'"):
        glm(f"x ~ {name}", gaussian, table)


@pytest.mark.parametrize("name", ["grouped", "keyed"])
def test_tibbles_and_data_tables_are_plain_tables(name):
    table = read_table(FILES / "frames.RData", name=name)
    assert table.to_dict() == {"x": {0: 1, 1: 2, 2: 3, 3: 4}, "g": {0: "a", 1: "a", 2: "a", 3: "b"}}


def test_r_row_names_are_kept():
    assert read_table(FILES / "frames.RData", name="some_rows").g.to_dict() == {4: "b", 2: "a"}


@pytest.mark.parametrize(("name", "words"), [("frames.RData", "'plain', 'grouped'.*Choose"), ("raw.rds", "In R, save")])
def test_r_files_that_give_no_one_table(name, words):
    with pytest.raises(DataError, match=words):
        read_table(FILES / name)


@pytest.mark.parametrize("name", ["survey.sav", "survey.dta", "survey.xpt"])
def test_spss_stata_and_sas_values(name):
    table = read_table(FILES / name)
    assert table["count"].tolist() == [0, 1, 2, 3]
    assert table.answer.isna().tolist() == [False, False, True, True]
    assert cells(table.note) == ["a", None, "b", "é"]
    assert cells(table.clock) == [1, 90000, None, 3]
    assert glm("count ~ day", gaussian, table[:3]).coef()["day"] == pytest.approx(1)


@pytest.mark.parametrize("name", ["survey.sav", "survey.dta"])
def test_labels_become_levels_in_the_order_of_their_codes(name):
    table = read_table(FILES / name)
    assert (cells(table.answer), list(table.answer.cat.categories)) == (["no", "yes", None, None], ["yes", "no"])
    assert table.region.tolist() == ["north", "other (2)", "other (3)", "north"]
    assert not table.region.cat.ordered


def test_a_transport_file_of_two_data_sets_is_refused(tmp_path):
    content = (FILES / "survey.xpt").read_bytes()
    (tmp_path / "two.xpt").write_bytes(content + content[content.index(b"HEADER RECORD*******MEMB") :])
    with pytest.raises(DataError, match="several data sets"):
        read_table(tmp_path / "two.xpt")


def test_only_spss_and_sas_need_pyreadstat(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert len(read_table(FILES / "survey.dta")) == 4
    with pytest.raises(MissingExtraError, match=r"pyreadstat.*\[files\]"):
        read_table(FILES / "survey.sav")


def test_the_encoding_of_a_sas_file_is_honoured():
    assert read_table(FILES / "survey.xpt", encoding="cp1252").note[3] == "é".encode().decode("cp1252")


@pytest.mark.parametrize("name", ["d.parquet", "d.feather"])
def test_long_codes_beside_a_missing_one_keep_their_digits(name, tmp_path):
    table = pa.table({"id": [LONG, None, LONG - 1], "x": [0.5, 1, 2]})
    if name == "d.parquet":
        pyarrow.parquet.write_table(table, tmp_path / name)
    else:
        with pa.ipc.new_file(tmp_path / name, table.schema) as writer:
            writer.write(table)
    assert {name: cells(column) for name, column in read_table(tmp_path / name).items()} == table.to_pydict()


def test_a_zip_archive_gives_its_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr("study/", "")
        archive.writestr("__MACOSX/study/._frames.RData", "")
        archive.write(FILES / "frames.RData", "study/frames.RData")
    assert read_table(tmp_path / "d.zip", name="plain").x.tolist() == [1, 2, 3, 4]


def test_a_zip_archive_of_several_files_needs_a_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr("a.csv", "x\n1\n")
        archive.writestr("b.csv", "x\n007\n")
    assert read_table(tmp_path / "d.zip", name="b.csv", text="x").x.tolist() == ["007"]
    with pytest.raises(DataError, match=r"'a\.csv', 'b\.csv'"):
        read_table(tmp_path / "d.zip")


WRITERS = {
    "d.csv": (lambda d, path: d.to_csv(path, index=False), {"sep", "decimal", "skip", "encoding", "text"}),
    "d.csv.zip": (lambda d, path: d.to_csv(path, index=False), {"sep", "decimal", "skip", "encoding", "text"}),
    "d.xlsx": (lambda d, path: d.to_excel(path, sheet_name="d", index=False), {"decimal", "skip", "name", "text"}),
    "d.parquet": (lambda d, path: d.to_parquet(path), set()),
    "d.feather": (lambda d, path: d.to_feather(path), set()),
    "d.dta": (lambda d, path: d.to_stata(path, write_index=False), set()),
    "d.RData": (lambda d, path: rdata.write_rda(path, {"d": d}), {"name"}),
}
ARGUMENTS = {"sep": ",", "decimal": ".", "skip": 0, "encoding": "utf-8", "name": "d", "text": ["k"]}


@pytest.mark.parametrize("argument", ARGUMENTS)
@pytest.mark.parametrize("name", WRITERS)
def test_an_argument_is_taken_or_refused(name, argument, tmp_path):
    write, taken = WRITERS[name]
    write(pd.DataFrame({"x": [0.5, 1.5], "k": [1, 2]}), tmp_path / name)
    if argument in taken:
        table = read_table(tmp_path / name, **{argument: ARGUMENTS[argument]})
        assert table.to_dict("list") == {"x": [0.5, 1.5], "k": ["1", "2"] if argument == "text" else [1, 2]}
    else:
        with pytest.raises(ArgumentError, match=f"{argument} does not apply"):
            read_table(tmp_path / name, **{argument: ARGUMENTS[argument]})
