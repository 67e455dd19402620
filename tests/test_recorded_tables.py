"""A recorded table comes back as it was given, alone and in a sweep's reports."""

import csv
import io

import choicelens as cl
import nbformat
import numpy as np
import pandas as pd
import pytest
from choicelens.batch import sweep_report, table_text
from choicelens.batch.sweep_point import Result

LABELS = ["02139", "None", "NA"]
MANY_TYPES = {
    "text": pd.Series(["", None, "nan"], dtype="str"),
    "exact": [0.1 + 0.2, np.inf, np.nan],
    "large": [2**62 + 1, 0, -1],
    "nullable": pd.array([1, None, 3], "Int64"),
    "truth": [True, False, True],
    "mixed": ["1", 1, None],
    "grade": pd.Categorical(["low", None, "high"], ["low", "high"], ordered=True),
    "day": pd.to_datetime(["2020-01-01", None, "2020-07-01"]).tz_localize("Europe/Paris"),
    "wait": pd.to_timedelta([1, None, 90], "s"),
}
TABLES = {
    "labels": pd.DataFrame({"zip": LABELS}, index=pd.Index(LABELS, name="zip")),
    "types": pd.DataFrame(MANY_TYPES),
    "levels": pd.DataFrame({"a": LABELS, "b": [1, 2, 3], "x": 0.5}).groupby(["a", "b"]).describe(),
    "one header twice": pd.DataFrame([[1, "a"]], columns=["x", "x"]),
    "numbered": pd.DataFrame(np.eye(2, dtype="float32")),
    "no rows": pd.DataFrame({"x": [1.0]}).iloc[:0],
    "no columns": pd.DataFrame(index=LABELS),
}


@pytest.fixture
def round_trip(tmp_path, monkeypatch):
    def through_a_notebook(*tables):
        cell = nbformat.v4.new_code_cell()
        monkeypatch.setattr(
            "choicelens.batch.results.display",
            lambda data, raw: cell.outputs.append(nbformat.v4.new_output("display_data", data)),
        )
        for name, table in tables:
            cl.results.record(name, table)
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "n.ipynb")
        return cl.results.recorded(tmp_path / "n.ipynb")

    return through_a_notebook


def reports(*points):
    """The columns of each CSV file of a sweep whose points recorded these tables."""
    done = [Result({"seed": i}, tables, {"seconds": 1.0}, []) for i, tables in enumerate(points)]
    files = sweep_report.files(done, ["seed"], "probe")
    del files["results.png"]
    return {
        name: {
            header: cells
            for header, *cells in zip(*csv.reader(io.StringIO(text.decode(), "")), strict=True)
        }
        for name, text in files.items()
    }


@pytest.mark.parametrize("name", TABLES)
def test_a_table_comes_back_as_given_and_can_be_reported(name, round_trip):
    table = round_trip((name, TABLES[name]))[name]
    pd.testing.assert_frame_equal(table, TABLES[name], check_exact=True)
    assert len(reports({name: table}, {})["results.csv"]["seed"]) == len(table) + 1


def test_what_cannot_be_kept_is_refused(round_trip):
    with pytest.raises(cl.ChoiceError, match="Two tables were recorded as `t`"):
        round_trip(("t", TABLES["labels"]), ("t", TABLES["types"]))
    with pytest.raises(cl.ChoiceError, match="a name and a DataFrame"):
        round_trip(("t", {"x": 1}))


def test_a_report_keeps_the_index_the_labels_and_whole_numbers():
    table = pd.DataFrame({"seed": LABELS, "n": 2**62 + 1}, index=["a", "b", "c"])
    columns = reports({"t": table}, {"t": table.drop(columns="n")})["results.csv"]
    assert columns["index"] == ["a", "b", "c"] * 2 and columns["recorded_seed"] == LABELS * 2
    assert columns["n"] == [str(2**62 + 1)] * 3 + [""] * 3


def test_tables_of_different_names_are_never_merged():
    names = ["first", "价格", "时间", "a/b", "a b", "Fit", "FIT", "x" * 300, "x" * 301]
    tables = {name: pd.DataFrame({"name": [name]}) for name in names}
    files = reports(tables, {"价格": tables["价格"]})
    assert files.pop("results.csv")["name"] == ["first", ""]
    assert files.pop("results-价格.csv")["name"] == ["价格", "价格"]
    assert [columns["name"] for columns in files.values()] == [[name] for name in names[2:]]
    assert len({name.casefold() for name in files}) == len(files)


@pytest.mark.filterwarnings("ignore:Glyph 13")
def test_no_cell_header_or_label_is_a_formula():
    table = pd.DataFrame({"=h": ["@x", "a\r=1"], "n": [-1, -2]}, index=["+i", "j"])
    columns = reports({"t": table})["results.csv"]
    assert columns["'=h"] == ["'@x", "a\r=1"] and columns["index"] == ["'+i", "j"]
    assert columns["n"] == ["-1", "-2"]


def test_stored_csv_keeps_its_labels():
    table = pd.DataFrame({"zip": ["02139", "10001"], "model": ["None", "NA"], "x": [0.5, np.nan]})
    pd.testing.assert_frame_equal(table_text.from_csv(table.to_csv(index=False)), table)
