"""Saving a fit removes what belonged to the earlier fit, and nothing of the user's."""

import shutil
from pathlib import Path

import choicelens as cl
import pandas as pd
import pytest
from choicelens.batch import report
from choicelens.cli import main
from choicelens.estimation import storage
from choicelens.estimation.report import Report

RELEASED = Path(__file__).parent / "released/0.1.0"
OLD_REPORT = '<!doctype html><html lang="en"><meta charset="utf-8"><title>choicelens report</title>'


@pytest.fixture
def fit():
    return cl.load(RELEASED / "mnl")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED / "learned", tmp_path / "saved")


def test_the_earlier_fits_report_and_weights_go(fit, folder):
    (folder / "report.html").write_text(f"{OLD_REPORT}\n<style></style></html>")
    fit.save(folder)
    assert {path.name for path in folder.iterdir()} == {"fit.json", "summary.txt", "predicted.csv"}


def test_a_users_files_stay_whatever_their_names(folder):
    mine = ["report.html", "fit.partial", f"weights-{'0' * 16}.safetensors"]
    for name in mine:
        (folder / name).write_text("mine")
    for name in ("erased", "erased", "mnl"):
        cl.load(RELEASED / name).save(folder)
        assert str(cl.load(folder)) == str(cl.load(RELEASED / name))
    assert {(folder / name).read_text() for name in mine} == {"mine"}
    assert len(list(folder.glob("*.safetensors"))) == 1


@pytest.mark.parametrize("content", ['{"slope": 2}', "[1]", "notes"])
def test_a_users_own_fit_json_is_not_overwritten(content, fit, tmp_path):
    (tmp_path / "fit.json").write_text(content)
    with pytest.raises(cl.ChoiceError, match="not a saved fit"):
        fit.save(tmp_path)
    assert (tmp_path / "fit.json").read_text() == content


def test_a_users_own_report_stops_the_command_before_it_trains(tmp_path, capsys):
    cl.simulate.houses(tmp_path, 4)
    (tmp_path / "report.html").write_text("mine")
    options = "--formula price --case id --alt listing --choice chosen --image photo --out"
    assert main(["fit", str(tmp_path / "houses.csv"), *options.split(), str(tmp_path)]) == 1
    assert "not a report of choicelens" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "mine"


def test_the_report_sets_quoted_names_as_code_and_as_text():
    def refuse(data):
        raise cl.ChoiceError("`<b>` has no images.")

    assert report._draw(refuse, None) == ("", "<code>&lt;b&gt;</code> has no images.")
    page = Report("Title", pd.DataFrame({"x": [1]}), ["`a<b` is withheld."]).as_html()
    assert "<code>a&lt;b</code> is withheld." in page and "`" not in page


def test_a_report_stays_if_it_is_edited_or_still_true(fit, folder, tmp_path):
    page = storage.sealed(f"{OLD_REPORT}<p>Results</p></html>".encode())
    for place, content in [
        (folder, page.replace(b"Results", b"My results")),
        (folder, page),  # the same fit is saved again
        (tmp_path, page),  # no fit was here
    ]:
        (place / "report.html").write_bytes(content)
        fit.save(place)
        assert (place / "report.html").exists()
    cl.load(RELEASED / "nested").save(folder)
    assert not (folder / "report.html").exists()
