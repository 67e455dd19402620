"""The manual's recipes, run as they stand, on files in the shape that each tool exports."""

import json
import re
import shlex
import shutil
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from choicelens.cli import main
from choicelens.paths import data_folder
from conftest import make_trips, needs, widen

MANUAL = (Path(__file__).parents[1] / "docs/tables.md").read_text("utf-8")
long = cl.ChoiceData.from_long


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(heading):
    """The fit that each example under a heading makes."""
    section, fits = MANUAL.split(f"### {heading}")[1].split("\n#")[0], []
    for code in re.findall(r"(?s)```python\n(.*?)```", section):
        exec(code, names := {"cl": cl, "pd": pd})
        fits.append(names["fit"])
    return fits


def command(file, capsys):
    """What the manual's command for a file prints."""
    (line,) = re.findall(rf"(?m)^choicelens (fit {file}.*)", MANUAL.replace("\\\n", ""))
    assert main([*shlex.split(line), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@needs("apollo_modeChoiceData.csv")
def test_apollo():
    shutil.copy(data_folder() / "apollo_modeChoiceData.csv", ".")
    (fit,) = follow("Apollo")
    assert (fit.nobs, round(fit.llf, 2)) == (7000, -5802.02)


@needs("swissmetro.dat")
def test_biogeme(capsys):
    raw = pd.read_csv(shutil.copy(data_folder() / "swissmetro.dat", "."), sep="\t")
    raw = raw[raw["CHOICE"] > 0].assign(CAR_HE=0)
    rows = [
        pd.DataFrame({name: raw[f"{mode}_{name}"] for name in ("TT", "CO", "HE", "AV")})
        .assign(mode=mode, chosen=raw["CHOICE"] == code)
        .rename_axis("id")
        for code, mode in enumerate(["TRAIN", "SM", "CAR"], 1)
    ]
    by_hand, (fit,) = long(pd.concat(rows), available="AV"), follow("Biogeme")
    assert fit.llf == pytest.approx(cl.mnl("TT + CO + HE", by_hand).llf)
    printed = command("swissmetro.dat", capsys)
    assert printed["llf"] == pytest.approx(cl.mnl("TT + CO", by_hand).llf)
    assert printed["dropped"] == {"no choice in `CHOICE`": 9}


@needs("optima.dat")
def test_optimas_codes_are_refused_and_then_dropped():
    path = data_folder() / "optima.dat"
    with pytest.raises(cl.ChoiceError, match=r"-1 .*`Choice`"):
        cl.ChoiceData.from_wide(path, "Choice")
    options = {"choice": "Choice", "drop_incomplete": True}
    with pytest.raises(cl.ChoiceError, match=r"-1 .*`age`"):
        cl.mnl("0 | age", cl.ChoiceData.from_wide(path, missing={"Choice": [-1]}, **options))
    fit = cl.mnl("0 | age", cl.ChoiceData.from_wide(path, missing=[-1], **options))
    known = pd.read_csv(path, sep="\t").query("Choice >= 0 and age >= 0")
    reference = sm.MNLogit(known["Choice"], sm.add_constant(known["age"])).fit(disp=False)
    np.testing.assert_allclose(fit.params.filter(like="age"), reference.params.loc["age"], 1e-5)


def test_sawtooth(capsys):
    rng, index = np.random.default_rng(0), [range(1, 101), range(1, 9), range(1, 5)]
    table = pd.MultiIndex.from_product(index, names=["Respondent", "Task", "Concept"]).to_frame(
        False
    )
    is_none = table["Concept"] == 4
    for name in ("Brand", "Price"):
        table[name] = rng.integers(1, 4, len(table)) * ~is_none
    utility = (0.5 * table["Brand"] - 0.4 * table["Price"] + rng.gumbel(size=len(table))).to_numpy()
    table["Response"] = 1 * (utility == utility.reshape(-1, 4).max(axis=1).repeat(4))
    table.to_csv("cbc.csv", index=False)
    dummies = pd.get_dummies(table[["Brand", "Price"]].astype(str), dtype=int)
    by_hand = table.join(dummies).assign(id=table.index // 4, none=is_none)
    by_hand, (fit,) = long(by_hand, "id", "Concept", "Response"), follow("Sawtooth")
    expected = cl.mnl("none + Brand_2 + Brand_3 + Price_2 + Price_3 | 0", by_hand)
    np.testing.assert_allclose(fit.params, expected.params)
    assert fit.sample.persons == 100
    expected = cl.mnl("none + Brand_2 + Brand_3 | 0", by_hand)
    assert command("cbc.csv", capsys)["llf"] == pytest.approx(expected.llf)


def test_qualtrics():
    rng, columns = np.random.default_rng(0), {"ResponseId": [f"R_{i}" for i in range(300)]}
    prices = rng.integers(1, 9, (2, 2, 300))  # tasks, options, respondents
    picks = (rng.gumbel(size=prices.shape) - 0.4 * prices).argmax(axis=1)
    for task, (a, b), pick in zip((1, 2), prices, picks, strict=True):
        columns |= {f"a_price_{task}": a, f"b_price_{task}": b}
        columns[f"choice_{task}"] = np.array(["Option A", "Option B"])[pick]
    headers = [
        [name, f"Which, of\nthese {name}?", json.dumps({"ImportId": name})] for name in columns
    ]
    table = pd.DataFrame(columns).set_axis(pd.MultiIndex.from_tuples(headers), axis=1)
    table.to_csv("survey.csv", index=False)
    for fit, tasks in zip(follow("Qualtrics"), (1, 2), strict=True):
        x = sm.add_constant((prices[:tasks, 1] - prices[:tasks, 0]).ravel())
        reference = sm.Logit(picks[:tasks].ravel(), x).fit(disp=False)
        np.testing.assert_allclose(fit.params, reference.params, 1e-6)


def test_stata(trips):
    labelled = trips.astype({"mode": "category"}).rename(columns={"chosen": "choice"})
    labelled.to_stata("travel.dta", write_index=False)
    pd.testing.assert_series_equal(
        follow("Stata")[0].params, cl.mnl("cost | income", long(trips)).params
    )


@pytest.mark.parametrize("answers", [(0, 1), ("no", "yes"), (False, True)])
def test_a_binary_choice(answers):
    people = widen(make_trips())
    people = pd.DataFrame({"age": people["time.car"], "income": people["income"]}).assign(
        bought=np.where(people["mode"] == "car", answers[1], answers[0])
    )
    people.to_csv("people.csv", index=False)
    x = sm.add_constant(people[["age", "income"]])
    reference = sm.Logit(people["bought"] == answers[1], x).fit(disp=False)
    np.testing.assert_allclose(follow("A binary")[0].params, reference.params, 1e-6)


def test_the_command_takes_marks_codes_and_sheets(trips, capsys):
    table = trips.assign(cost=(200 * trips["cost"]).round().astype(int))
    expected = cl.mnl("cost | income", long(table[table["id"] > 4]))
    table["cost"] = [f"{cost:,}".replace(",", ".") for cost in table["cost"]]
    table["income"] = table["income"].mask(table["id"] <= 4, -99)
    table.to_excel("t.xlsx", sheet_name="final", index=False)
    line = "fit t.xlsx --formula cost|income --case id --alt mode --choice chosen --json"
    for more, message in [("", "decimal="), ("--thousands .", "missing=")]:
        assert main([*line.split(), *more.split()]) == 1
        assert message in capsys.readouterr().err
    more = "--decimal , --missing -1,-99 --drop-incomplete --sheet final"
    assert main([*line.split(), *more.split()]) == 0
    assert json.loads(capsys.readouterr().out)["params"] == pytest.approx(dict(expected.params))
    assert main([*line.split(), "--thousands=.", "--missing="]) == 0
    assert json.loads(capsys.readouterr().out)["nobs"] == 600
