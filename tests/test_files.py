"""Files as people save them."""

import csv
import gzip
import zipfile

import choicelens as cl
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from choicelens.data.files import archives
from conftest import assert_same_fit


def fit(source):
    return cl.mnl(
        "cost + time | income", cl.ChoiceData.from_long(source, choice="chosen", person="person")
    )


TEXTS = {
    "plain": lambda t: t.to_csv(index=False),
    "semicolons and decimal commas": lambda t: t.to_csv(index=False, sep=";", decimal=","),
    "semicolons and points": lambda t: t.to_csv(index=False, sep=";"),
    "quoted decimal commas": lambda t: t.to_csv(index=False, decimal=","),
    "tabs": lambda t: t.to_csv(index=False, sep="\t"),
    "BOM and CRLF": lambda t: "\ufeff" + t.to_csv(index=False, lineterminator="\r\n"),
    "title": lambda t: "Trips, by mode\n\n" + t.to_csv(index=False),
    "empty rows": lambda t: t.to_csv(index=False).replace("\n7,", "\n\n,,,\n7,") + "\n\n",
    "capitals and padding": lambda t: t.rename(columns=lambda c: f" {c.upper()} ").to_csv(
        index=False
    ),
    "labels in mixed case": lambda t: t.to_csv(index=False).replace(",car,", ",Car ,", 9),
    "long ids": lambda t: (
        t.assign(id=[f"{10**22 + i}" for i in t["id"]]).to_csv(index=False) + ",,\n"
    ),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_forms(trips, tmp_path, form):
    path = tmp_path / "trips.csv"
    path.write_bytes(TEXTS[form](trips).encode())
    assert_same_fit(fit(path), fit(trips))


def test_other_formats(trips, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["see the next sheet"]}).to_excel(book, sheet_name="cover")
        trips.to_excel(book, index=False, startrow=2)
    trips.to_parquet(tmp_path / "t.parquet")
    trips.to_csv(tmp_path / "t.csv.gz", index=False)
    for path in tmp_path.iterdir():
        assert_same_fit(fit(path), fit(trips))


def test_an_alternative_may_be_called_none(trips, tmp_path):
    trips.replace({"rail": "None"}).to_csv(tmp_path / "t.csv", index=False)
    assert "asc:None" in fit(tmp_path / "t.csv").params


@pytest.mark.parametrize(("separator", "mark"), [(";", "."), ("\t", ","), (",", ",")])
def test_thousands_separators_are_not_taken_for_decimals(trips, tmp_path, separator, mark):
    whole = trips.round().astype({"time": int, "income": int})
    whole["cost"] = [f"{cost * 150:,.0f}".replace(",", mark) for cost in whole["cost"]]
    whole.to_csv(tmp_path / "t.csv", index=False, sep=separator)
    with pytest.raises(cl.ChoiceError, match=r"column `cost`.*thousands"):
        fit(tmp_path / "t.csv")


def test_a_fault_is_given_by_its_row_in_the_file(trips, tmp_path):
    trips.loc[9, "cost"] = None
    (tmp_path / "t.csv").write_text("Title\n" + trips.to_csv(index=False))
    with pytest.raises(cl.ChoiceError, match="row 12, column `cost`"):
        fit(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", "id,mode,chosen,person\n1,vélo,1,1".encode("latin-1"), "UTF-8"),
        ("t.csv", b"id,mode,chosn,person\n1,car,1,1", "Did you mean `chosn`"),
        ("t.csv", b"id,mode,chosen,person,cost,cost\n1,car,1,1,2,3", "More than one.*`cost`"),
        ("t.csv", b"id,mode,chosen,person,cost\n1,car,1,1,2,5\n1,bus,0,1,3,5", "more cells"),
        ("t.xlsx", b"not a workbook", "cannot be read"),
        ("t.parquet", b"not parquet", "cannot be read"),
    ],
)
def test_unreadable_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(cl.ChoiceError, match=message):
        fit(tmp_path / name)


def test_oversized_input_is_refused(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(5 * 2**30)
    with pytest.raises(cl.ChoiceError, match="limit"):
        fit(tmp_path / "t.csv")
    one_huge_case = pd.DataFrame({"id": [*range(20_000), *[0] * 20_000], "mode": range(40_000)})
    with pytest.raises(cl.ChoiceError, match="limit"):
        cl.ChoiceData.from_long(one_huge_case)


def test_ids_saved_with_a_point_keep_their_order(trips, tmp_path):
    trips.astype({"id": float}).to_csv(tmp_path / "trips.csv", index=False)
    data = cl.ChoiceData.from_long(tmp_path / "trips.csv", "id", "mode", "chosen")
    assert data.cases.tolist() == list(range(600))


def test_further_formats(trips, tmp_path):
    trips.to_stata(tmp_path / "t.dta", write_index=False)
    trips.to_excel(tmp_path / "t.xlsm", index=False, engine="openpyxl")
    trips.set_index(["id", "mode"]).to_parquet(tmp_path / "t.parquet")
    with pa.output_stream(tmp_path / "t.csv.zst", compression="zstd") as file:
        file.write(trips.to_csv(index=False).encode())
    broken = trips.rename(columns={"zone": "home\nzone"}).to_csv(index=False)
    (tmp_path / "breaks.csv").write_text('"Trips\nby mode"\n' + broken)
    named = trips.set_axis(trips.index.astype(str))
    named.to_csv(tmp_path / "r.txt", sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    for path in tmp_path.iterdir():
        assert_same_fit(fit(path), fit(trips))


@pytest.mark.parametrize(
    ("name", "kind"), [("t.sav", "SPSS"), ("t.xls", "old Excel"), ("t.rds", "R")]
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, kind):
    (tmp_path / name).write_bytes(b"\xff\x00")
    with pytest.raises(cl.ChoiceError, match=kind):
        fit(tmp_path / name)


def test_the_visible_sheet_is_read(trips, tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        trips[:300].to_excel(book, sheet_name="pilot", index=False)
        trips.to_excel(book, sheet_name="final", index=False)
    with pytest.raises(cl.ChoiceError, match=r"`pilot`, `final`.*sheet="):
        fit(path)
    assert len(cl.ChoiceData.from_long(path, sheet="Pilot")) == 100
    book = openpyxl.load_workbook(path)
    book["pilot"].sheet_state, book.active = "hidden", 1
    book.save(path)
    assert_same_fit(fit(path), fit(trips))


@pytest.mark.parametrize("quoted", [[30, 330], [30]])
def test_stray_quotes_do_not_swallow_rows(trips, tmp_path, quoted):
    table = trips.assign(note=['"so' if row in quoted else "fine" for row in trips.index])
    (tmp_path / "t.csv").write_text(table.to_csv(index=False).replace('"""so"', '"so'))
    with pytest.raises(cl.ChoiceError, match="quotation mark in line 32"):
        fit(tmp_path / "t.csv")


def test_a_comment_may_run_over_several_lines(trips, tmp_path):
    trips.assign(note='Slow, "dirty",\nand late').to_csv(tmp_path / "t.csv", index=False)
    assert_same_fit(fit(tmp_path / "t.csv"), fit(trips))


def test_a_small_file_with_a_huge_content_is_refused(trips, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append([*trips.columns])
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(cl.ChoiceError, match="limit"):
        fit(tmp_path / "t.xlsx")
    monkeypatch.setattr(archives, "ALWAYS_EXPANDED_BYTES", 2**20)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**20))
    with pytest.raises(cl.ChoiceError, match="limit"):
        fit(tmp_path / "t.csv.gz")


def test_a_zip_made_on_a_mac(trips, tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.mkdir("survey")
        archive.writestr("survey/t.csv", trips.to_csv(index=False))
        archive.writestr("__MACOSX/survey/._t.csv", b"\0metadata")
    assert_same_fit(fit(tmp_path / "t.zip"), fit(trips))


def test_a_damaged_gzip_file(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"")[:10] + b"\xff" * 20)
    for read in (fit, cl.datasets.moral_machine):
        with pytest.raises(cl.ChoiceError, match="cannot be read"):
            read(tmp_path / "t.csv.gz")


def test_a_blank_id_is_no_name(trips, tmp_path):
    trips["person"] = ("p" + trips["person"].astype(str)).mask(trips["id"] == 3)
    trips.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(cl.ChoiceError, match="`person` is blank in row 11"):
        fit(tmp_path / "t.csv")


def test_a_fault_is_given_by_its_row_in_the_sheet(trips, tmp_path):
    trips = trips[["id", "person", "mode", "chosen", "time", "income", "cost"]][:30].copy()
    trips.loc[9, "cost"] = None  # so that this row is shorter than the others
    trips.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    with pytest.raises(cl.ChoiceError, match="row 13, column `cost`"):
        fit(tmp_path / "t.xlsx")


def test_quoted_text_beside_truth_values_with_blanks(trips, tmp_path):
    trips.assign(note="a, b", late=[True, False, None] * 600).to_csv(tmp_path / "t.csv")
    assert_same_fit(fit(tmp_path / "t.csv"), fit(trips))
