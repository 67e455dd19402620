"""The tables that score fits against a reference and against the truth."""

from dataclasses import replace

import choicelens as cl
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def fitted(trips):
    return cl.mnl("cost + time", cl.ChoiceData.from_long(trips))


def withholding(fit, name):
    return replace(fit, params=fit.params.mask(fit.params.index == name))


def test_the_scoreboard_agrees_with_sums_by_hand(trips, fitted):
    train, test = cl.ChoiceData.from_long(trips).split(0.5)
    other = cl.mnl("cost + time | 0", train)
    row = cl.scoreboard({"other": other}, fitted, test, ref="cost").loc["other"]
    ratios = [fit.params["time"] / fit.params["cost"] for fit in (other, fitted)]
    utility = sum(other.params[name] * test.wide(name).to_numpy() for name in ("cost", "time"))
    losses = np.log(np.exp(utility).sum(axis=1)) - utility[np.arange(len(test)), test.choices]
    accuracy = (utility.argmax(axis=1) == test.choices).mean()
    known = {"E_beta": abs(ratios[0] - ratios[1]), "withheld": 0, "accuracy": accuracy}
    assert row.to_dict() == pytest.approx(known | {"loss": losses.mean()})


def test_the_scoreboard_counts_what_is_withheld(fitted, monkeypatch):
    score = fitted.score()  # only an L-MNL can predict without a coefficient
    monkeypatch.setattr(cl.Fit, "score", lambda fit, new: score)
    board = cl.scoreboard({"one": withholding(fitted, "time")}, fitted, fitted.data, ref="cost")
    assert board.loc["one", "withheld"] == 1 and np.isnan(board.loc["one", "E_beta"])


@pytest.mark.parametrize(("errors", "covered"), [(-1.97, 0), (-1.95, 1), (1.95, 1), (1.97, 0)])
def test_the_truth_is_covered_within_the_interval_alone(fitted, errors, covered):
    truth = (fitted.params + errors * fitted.bse)[["time", "cost"]]
    table = cl.against_truth({"whole": fitted, "part": withholding(fitted, "cost")}, truth)
    np.testing.assert_array_equal(table["covered"], [covered, covered, covered, np.nan])
    first = ["whole", "time", fitted.params["time"], fitted.bse["time"], truth["time"], covered]
    assert table.iloc[0].tolist() == first


def test_a_true_coefficient_that_a_fit_lacks_is_named(fitted):
    with pytest.raises(cl.ChoiceError, match="no coefficient in `whole` called `comfort`"):
        cl.against_truth({"whole": fitted}, pd.Series({"comfort": 1.0}))


def test_compare_has_the_facts_of_a_paper_and_renames_rows():
    data = cl.datasets.rail_tickets()
    plain = cl.mnl("price + time | 0", data, fixed={"time": -1})
    logged = cl.mnl("price + log(time) | 0", data)
    names = {"time": "Time & co", "log(time)": "Time & co", "Persons": "Respondents"}
    report = cl.compare({"plain": plain, "logged": logged}, rename=names)
    facts, null = report.table["plain"], -2929 * 0.693147
    assert facts[["Time & co", "Respondents", "parameters"]].tolist() == [
        "-1.00 (fixed)",
        "235",
        "1",
    ]
    expected = [null, 1 - plain.llf / null, 2 - 2 * plain.llf, 7.9824 - 2 * plain.llf]
    found = facts[["null log-likelihood", "rho²", "AIC", "BIC"]].astype(float).tolist()
    assert found == pytest.approx(expected, rel=1e-4, abs=5e-4)
    assert report.table.loc["Time & co", "logged"] and r"Time \& co" in report.as_latex()
    for wrong in ({"tiem": "Time"}, {"price": "time"}):
        with pytest.raises(cl.ChoiceError, match="time"):
            cl.compare({"plain": plain}, rename=wrong)
