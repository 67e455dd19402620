"""Tests and comparisons that would mean nothing are refused or labelled."""

import choicelens as cl
import numpy as np
import pytest
from conftest import make_trips
from scipy import stats
from sklearn.datasets import load_iris

long = cl.ChoiceData.from_long
PUBLIC = {"nest": ["bus", "rail"]}


def loaded(fit, folder):
    fit.save(folder)
    return cl.load(folder)


def test_nests_are_compared_by_their_members(trips):
    data = long(trips)
    small = cl.nested("cost + time", data, PUBLIC)
    with pytest.raises(cl.ChoiceError, match="lacks `the nest of bus, rail`"):
        cl.lr_test(small, cl.nested("cost + time | income", data, {"nest": ["bus", "car"]}))
    renamed = cl.nested("cost + time | income", data, {"other": ["rail", "bus"]})
    assert cl.lr_test(small, renamed)["statistic"] == pytest.approx(2 * (renamed.llf - small.llf))


@pytest.mark.parametrize("saved", [False, True])
def test_two_samples_with_the_same_ids_are_not_compared(trips, tmp_path, saved):
    small = cl.mnl("cost", long(trips))
    small = loaded(small, tmp_path) if saved else small
    for other in (make_trips(seed=1), trips.assign(cost=np.log(trips["cost"]))):
        with pytest.raises(cl.ChoiceError, match=r"same cases|special case"):
            cl.lr_test(small, cl.mnl("cost + time", long(other)))
    again = cl.mnl("cost + time", long(trips.sample(frac=1, random_state=0)))
    assert cl.lr_test(small, again)["df"] == 1


def test_a_lambda_is_tested_against_one_and_is_no_ratio(trips):
    fit = cl.nested("cost + time", long(trips), PUBLIC)
    z = (fit.params["lambda:nest"] - 1) / fit.bse["lambda:nest"]
    assert fit.tvalues["lambda:nest"] == pytest.approx(z)
    assert fit.pvalues["lambda:nest"] == pytest.approx(2 * stats.norm.sf(abs(z)))
    assert cl.ratios(fit, "cost").index.tolist() == ["cost", "time"]


@pytest.mark.parametrize("seed", range(8))
def test_a_lambda_that_runs_to_zero_is_refused(seed):
    trips = make_trips(150, seed)
    public, chose_public = trips["mode"] != "car", trips.eval("chosen == 1 and mode != 'car'")
    cheaper = trips["cost"].where(public).groupby(trips["id"]).rank(method="first") == 1
    within = cheaper & chose_public.groupby(trips["id"]).transform("any")
    trips["chosen"] = trips["chosen"].mask(public, 1 * within)
    with pytest.raises(cl.ConvergenceError, match="runs to zero"):
        cl.nested("cost", long(trips), PUBLIC)


@pytest.mark.parametrize("nests", [["bus", "rail"], [["bus", "rail"], ["car"]], "bus", None])
def test_nests_must_be_named(trips, nests):
    with pytest.raises(cl.ChoiceError, match="give each nest a name"):
        cl.nested("cost", long(trips), nests)


def test_a_held_out_likelihood_has_a_row_of_its_own(trips):
    data = long(trips)
    fits = {"plain": cl.mnl("cost", data), "hybrid": cl.lmnl("cost", data, learn="time")}
    table = cl.compare(fits).table
    assert table.loc["log-likelihood"].tolist() == [f"{fits['plain'].llf:.1f}", ""]
    assert table.loc["log-likelihood, held out"].tolist() == ["", f"{fits['hybrid'].llf:.1f}"]


def test_a_separated_alternative_is_named():
    iris = load_iris(as_frame=True)
    table = iris.data.set_axis([*"abcd"], axis=1).assign(mode=iris.target_names[iris.target])
    data = cl.ChoiceData.from_wide(table)
    with pytest.raises(cl.IdentificationError, match="who chooses `setosa` is told"):
        cl.mnl("0 | a + b + c + d", data)
    assert cl.mnl("0 | a + b + c + d", data.without("setosa")).llf == pytest.approx(
        -5.9493, abs=1e-4
    )


def test_a_saved_fit_or_another_model_is_refused_for_what_it_lacks(trips, tmp_path):
    data = cl.ChoiceData.from_long(trips)
    cl.mnl("cost", data).save(tmp_path)
    for fit in (cl.load(tmp_path), cl.nested("cost + time", data, {"public": ["bus", "rail"]})):
        with pytest.raises(cl.ChoiceError, match="needs a fit of `mnl` that still has its data"):
            cl.hausman_mcfadden(fit, "rail")
    with pytest.raises(cl.ChoiceError, match="lacks `cost`, as far as the names in a saved fit"):
        cl.lr_test(cl.load(tmp_path), cl.mnl("time | income", data))
