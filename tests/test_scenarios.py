"""A scenario is applied or refused, and a case's prediction is its own."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from conftest import make_catalogue, make_trips, widen
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

long, wide = cl.ChoiceData.from_long, cl.ChoiceData.from_wide


@pytest.fixture(params=["fresh", "loaded"])
def reopened(request, tmp_path):
    def reopen(fit):
        fit.save(tmp_path)
        return fit if request.param == "fresh" else cl.load(tmp_path)

    return reopen


def test_a_column_may_be_named_as_the_file_names_it(trips):
    table = widen(trips)
    data = wide(table)
    fit = cl.mnl("cost + time", data)
    expected = fit.shares(table.assign(**{"cost.rail": 1}))
    assert expected["rail"] > fit.shares()["rail"] + 0.1
    for scenario in (data.assign(**{"Cost.Rail": 1}), data.assign_for("RAIL", Cost=1)):
        np.testing.assert_allclose(fit.shares(scenario), expected)


def test_a_scenario_that_the_model_would_not_read_is_refused(trips, reopened):
    data = long(trips).assign(prepared=1)
    fit = reopened(cl.mnl("only(cost, 'bus', 'rail') + time", data))
    for scenario, name in [
        (data.assign(income=0), "`income`"),
        (data.assign(fare=1), "`fare`"),
        (data.assign(prepared=2), "`prepared`"),
        (data.assign(time=9, cots=1), "`cots`"),
        (data.assign_for("car", cost=1), "`cost` of `car`"),
    ]:
        for method in (fit.predict, fit.shares, fit.share_intervals):
            with pytest.raises(cl.ChoiceError, match=f"sets {name}, which this model never reads"):
                method(scenario)
    helped = data.assign(rise=2).assign(cost=lambda t: t["cost"] + t["rise"])
    assert fit.shares(helped)["car"] > fit.shares(data)["car"] + 0.05
    for column in ("chosen", "mode"):
        with pytest.raises(cl.ChoiceError, match="shape"):
            data.assign(**{column: 1})


def test_a_new_column_that_would_be_ignored_is_refused(trips, reopened):
    table = widen(trips)
    fit = reopened(cl.mnl("cost", wide(table)))
    with_tram = table.assign(**{"cost.tram": 2})
    with pytest.raises(cl.ChoiceError, match=r"`cost.tram` is new.*constants="):
        fit.shares(with_tram)
    assert fit.shares(with_tram, like={"tram": "bus"})["tram"] > 0.3
    with pytest.raises(cl.ChoiceError, match=r"`cost` is new.*`cost.bus`"):
        fit.shares(table.assign(cost=1))
    fit = reopened(cl.mnl("cost", long(trips)))
    for name in ("Cost", "cost_rail"):
        with pytest.raises(cl.ChoiceError, match=f"`{name}` is new"):
            fit.shares(trips.assign(**{name: 1}))
    np.testing.assert_allclose(fit.shares(trips.assign(cost_note="")), fit.shares(trips))


def test_a_borrowed_alternative_is_the_same_to_the_formula(trips):
    fit = cl.mnl("only(cost, 'bus', 'rail') + time:alt", long(trips))
    trams = trips.query("mode == 'bus'").assign(mode="tram", chosen=0)
    p = fit.predict(pd.concat([trips, trams]), like={"tram": "bus"})
    np.testing.assert_allclose(p["tram"], p["bus"])


def test_an_opt_out_may_be_added_to_a_forced_choice(trips):
    fit = cl.mnl("cost | 0", long(trips))
    new = long(trips.assign(chosen=trips["chosen"] * (trips["id"] > 0)), opt_out="none")
    odds = np.exp(fit.params["cost"] * fit.data.wide("cost")).sum(axis=1)
    found = fit.predict(new, constants={"none": -1.0})["none"]
    np.testing.assert_allclose(found, np.exp(-1) / (np.exp(-1) + odds))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Fits of every kind, each with its table, in which some alternatives are unavailable."""
    rng, trips, folder = np.random.default_rng(0), make_trips(300), tmp_path_factory.mktemp("p")
    for i in range(120):
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).save(folder / f"{i}.png")
    trips["photo"] = [str(folder / f"{i}.png") for i in rng.integers(120, size=len(trips))]
    trips = trips[(trips["chosen"] == 1) | (rng.random(len(trips)) < 0.7)]
    data, shown = long(trips), long(trips, image="photo", image_size=16)
    formula, quiet = "scale(cost) + bs(time, df=4) | zone", {"progress": False}
    joint = {"method": "joint", "epochs": 3, **quiet}
    items = make_catalogue(300, 4, 200)
    items = items[(items["chosen"] == 1) | (rng.random(len(items)) < 0.7)]
    return [
        (cl.mnl(formula, data), trips),
        (cl.nested("cost + time", data, {"public": ["bus", "rail"]}), trips),
        (cl.lmnl("cost", data, learn=["time", "zone"], context=True, **joint), trips),
        (cl.lmnl("cost", shown, context=True, hidden=[8], **joint), trips),
        (cl.lmnl("cost", shown, backbone="compact", **quiet), trips),
        (cl.mnl("price | 0", long(items, alt="item")), items),
        (cl.lmnl("price | 0", long(items, alt="item"), learn="rating", **quiet), items),
    ]


@given(st.sets(st.integers(0, 299), min_size=1, max_size=12), st.integers(0, 99))
def test_a_prediction_does_not_depend_on_the_other_cases(models, cases, seed):
    for fit, table in models:
        some = table[table["id"].isin(cases)].sample(frac=1, random_state=seed)
        alone, together = fit.predict(some, long=True), fit.predict(long=True)
        assert len(alone) == len(some)
        np.testing.assert_allclose(alone, together[alone.index], atol=1e-5)


def test_removing_an_alternative_is_the_same_as_leaving_out_its_rows(models):
    for fit, table in models[:5]:
        table = table[table.groupby("id")["id"].transform("size") > 1]
        without = fit.predict(table[table["mode"] != "bus"])
        np.testing.assert_allclose(fit.predict(table, remove=["bus"]), without, atol=1e-5)
