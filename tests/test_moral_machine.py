"""The reader, on simulated files in the official layout, and the simulator."""

import tarfile

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.datasets import streaming
from choicelens.paths import data_folder
from conftest import needs
from scipy import stats

CHARACTERS, VARIABLES = cl.datasets.CHARACTERS, cl.datasets.VARIABLES


@pytest.fixture
def official():
    """300 simulated dilemmas: all the first sides, then all the second."""
    table = cl.simulate.moral_machine(300).table
    return table.assign(
        ResponseID=[f"r{i:03}" for i in table["ResponseID"]],
        UserID=[f"{9 * 10**16 + i}.0" for i in table["UserID"]],
        Intervention=(table["side"] == "aside").astype(int),
        CrossingSignal=table["CrossingSignal"].replace(-1, 2),
        PedPed=1,
        Man=table["Man"].astype(float).astype(object),
    ).sort_values(["Intervention", "ResponseID"])


@pytest.fixture(params=["whole", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(streaming, "CHUNK_ROWS", 70)
        monkeypatch.setattr(streaming, "PART_BYTES", 3000)


def test_a_sample_depends_on_the_seed_and_not_on_how_the_file_is_read(
    official, tmp_path, monkeypatch
):
    def drawn(table, seed):
        table.to_csv(tmp_path / "all.csv", index=False)
        return cl.datasets.moral_machine(tmp_path / "all.csv", sample=100, seed=seed).cases

    first, second = drawn(official, 0), drawn(official, 1)
    assert 15 < len(first.intersection(second)) < 50
    monkeypatch.setattr(streaming, "PART_BYTES", 3000)
    assert drawn(official[::-1], 0).equals(first)
    with pytest.raises(cl.ChoiceError, match="the 60 dilemmas"):
        drawn(official[official["ResponseID"] < "r060"], 0)


def test_a_cut_off_archive(official, tmp_path):
    path = tmp_path / "all.csv.tar.gz"
    official.to_csv(path, index=False)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(cl.ChoiceError, match="cannot be read"):
        cl.datasets.moral_machine(path)


def test_reads_an_archive(official, tmp_path, pieces):
    official.to_csv(tmp_path / "SharedResponses.csv", index=False)
    (tmp_path / "._SharedResponses.csv").write_bytes(b"\0metadata")
    with tarfile.open(tmp_path / "SharedResponses.csv.tar.gz", "w:gz") as archive:
        for name in ("._SharedResponses.csv", "SharedResponses.csv"):
            archive.add(tmp_path / name, name)
    data = cl.datasets.moral_machine(tmp_path / "SharedResponses.csv.tar.gz")
    columns = ["side", "Saved", *VARIABLES]
    pd.testing.assert_frame_equal(
        data.table[columns], cl.simulate.moral_machine(300).table[columns]
    )
    assert data.table["UserID"].nunique() == 150


def test_counts_every_dropped_row_with_its_reason(official, tmp_path, pieces):
    number = official["ResponseID"].str[1:].astype(int)
    first = official["Intervention"] == 0
    official.loc[number < 102, "UserID"] = "1.0"
    official.loc[(number == 110) & first, "Man"] = "junk"
    official.loc[(number == 111) & first, "Man"] = None
    official.loc[number == 112, "Saved"] = 1
    official.loc[number.between(120, 129), "PedPed"] = 0
    takers = official.loc[number < 290, ["UserID"]].assign(UserID=lambda t: t["UserID"].str[:-2])
    takers.to_csv(tmp_path / "survey.csv", index=False)
    pd.concat([official, official[number == 130]]).to_csv(tmp_path / "all.csv", index=False)
    data = cl.datasets.moral_machine(
        tmp_path / "all.csv", survey=tmp_path / "survey.csv", sample=150
    )
    assert data.dropped.to_dict() == {
        "an empty or invalid cell": 2,
        "did not take the survey": 20,
        "a repeat of another row": 2,
        "a respondent with over 100 answers": 204,
        "no row for the other side": 2,
        "the two sides contradict each other": 2,
        "passengers on one side": 20,
        "not drawn for the sample": 50,
    }
    assert len(data) == 150 and data.dropped.sum() + 300 == 602


def test_a_file_saved_again_by_hand(official, tmp_path):
    text = official.rename(columns=str.lower).to_csv(index=False, sep=";")
    (tmp_path / "saved.csv").write_text(f"Responses\n\n{text}")
    assert len(cl.datasets.moral_machine(tmp_path / "saved.csv")) == 300


def test_the_wrong_file(official, tmp_path):
    official.drop(columns="Cat").to_csv(tmp_path / "survey.csv", index=False)
    with pytest.raises(cl.ChoiceError, match="`Cat`"):
        cl.datasets.moral_machine(tmp_path / "survey.csv")


@needs("moral_machine_official_excerpt.csv")
def test_the_official_excerpt():
    path = data_folder() / "moral_machine_official_excerpt.csv"
    data = cl.datasets.moral_machine(path, pedestrians_only=False)
    assert (len(data), data.dropped["no row for the other side"]) == (477, 46)


def test_the_simulators_truth_is_recovered():
    data = cl.simulate.moral_machine(40_000, seed=3, pedestrians_only=False)
    fit = cl.mnl(" + ".join([*VARIABLES, "Barrier"]), data)
    gap = fit.params - data.truth[fit.params.index]
    assert stats.chi2.sf(gap @ np.linalg.solve(fit.covariance, gap), len(gap)) > 0.001
    assert "simulated" in str(fit.summary())


@pytest.mark.parametrize("nonlinear", [False, True])
def test_respondents_are_linear_unless_asked(nonlinear):
    data = cl.simulate.moral_machine(20_000, nonlinear=nonlinear)
    data = data.assign(share=lambda t: (t["Dog"] + t["Cat"]) / t[CHARACTERS].sum(axis=1))
    z = cl.mnl(" + ".join([*VARIABLES, "share"]), data).tvalues["share"]
    assert z < -5 if nonlinear else abs(z) < 3


@needs("moral_machine_us_sample.csv.gz")
def test_the_simulator_follows_the_real_design():
    real, simulated = cl.datasets.moral_machine(), cl.simulate.moral_machine(40_000)
    np.testing.assert_allclose(
        simulated.table[VARIABLES].mean(), real.table[VARIABLES].mean(), atol=0.04
    )
    leads = [
        pd.DataFrame({v: d.wide(v).eval("aside - ahead") for v in VARIABLES})
        for d in (real, simulated)
    ]
    np.testing.assert_allclose(leads[1].corr(), leads[0].corr(), atol=0.1)


def test_sides_that_disagree_or_are_out_of_range_are_dropped(official, tmp_path):
    first = official["Intervention"] == 0
    official.loc[(official["ResponseID"] == "r001") & first, "PedPed"] = 0
    official.loc[official["ResponseID"] == "r002", "CrossingSignal"] = 3
    under_two_people = official[official["ResponseID"] == "r003"].assign(UserID="7")
    pd.concat([official, under_two_people]).to_csv(tmp_path / "all.csv", index=False)
    data = cl.datasets.moral_machine(tmp_path / "all.csv", pedestrians_only=False)
    assert data.cases[:2].tolist() == ["r000", "r004"]
    assert data.dropped["the two sides contradict each other"] == 6


def test_a_green_light_on_one_side_is_red_on_the_other():
    signals = cl.simulate.moral_machine(100).wide("CrossingSignal")
    assert signals["ahead"].any() and signals["ahead"].equals(-signals["aside"])


def test_the_courses_simulated_respondents_are_not_linear():
    data = cl.datasets.dilemmas("builtin", "full", 0)
    assert len(data) == 20_000 and "Man" not in data.truth
