"""Elasticities and marginal effects agree with the scenarios that they stand for."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from conftest import MODES, make_catalogue, make_trips
from hypothesis import given
from hypothesis import strategies as st

long = cl.ChoiceData.from_long
SMOOTH = ["cost", "log(cost)", "bs(cost, df=4)", "poly(cost, 2)", "cost:income", "cost:alt"]
SMOOTH += ["cost + I(cost >= 4)", "I(cost * (cost >= 3))", "only(sqrt(cost), 'bus', 'car')"]
seeds = st.integers(0, 50)


def fitted(formula, seed, *, nested=False):
    rng, trips = np.random.default_rng(seed), make_trips(400, seed)
    wifi = rng.random(len(trips)) < 0.4
    trips = trips.assign(wifi=1 * wifi, flag=wifi, said=np.where(wifi, "yes", "no"))
    trips = trips.assign(seat=rng.choice([*"abc"], len(trips)), changes=rng.poisson(1, len(trips)))
    data = long(trips[(trips["chosen"] == 1) | (rng.random(len(trips)) < 0.9)], weight="w")
    if nested:
        return cl.nested(formula, data, {"public": ["bus", "rail"]})
    return cl.mnl(formula, data)


def after(fit, alt, **columns):
    return fit.shares(fit.data.assign_for(alt, **columns) if alt else fit.data.assign(**columns))


@given(st.sampled_from(SMOOTH), seeds, st.booleans(), st.sampled_from(["bus", "car"]))
def test_slopes_agree_with_small_scenarios(term, seed, nested, alt):
    fit, h = fitted(f"{term} + time", seed, nested=nested), 1e-7
    relative = after(fit, alt, cost=lambda t: t["cost"] * (1 + h)) / fit.shares() - 1
    np.testing.assert_allclose(fit.elasticities("cost").loc[alt], relative / h, 1e-3, 1e-6)
    absolute = after(fit, alt, cost=lambda t: t["cost"] + h) - fit.shares()
    np.testing.assert_allclose(fit.marginal_effects("cost").loc[alt], absolute / h, 1e-3, 1e-6)


@given(
    st.sampled_from(
        [
            ("wifi", "wifi", 0, 1),
            ("I(wifi > 0)", "wifi", 0, 1),
            ("C(wifi)", "wifi", 0, 1),
            ("wifi:cost", "wifi", 0, 1),
            ("flag", "flag", False, True),
            ("said", "said", "no", "yes"),
            ("I(said == 'yes')", "said", "no", "yes"),
            ("I(changes > 0)", "changes", 0, 1),
        ]
    ),
    seeds,
    st.booleans(),
    st.sampled_from(MODES),
)
def test_a_dummy_is_switched(dummy, seed, nested, alt):
    term, column, off, on = dummy
    fit = fitted(f"cost + time + {term}", seed, nested=nested)
    switched = after(fit, alt, **{column: on}) - after(fit, alt, **{column: off})
    np.testing.assert_allclose(fit.marginal_effects(column).loc[alt], switched, 1e-8, 1e-12)


def test_a_category_is_switched_from_its_base_to_each_level():
    fit = fitted("cost + C(seat, base='b') | zone", 0)
    seats, zones = fit.marginal_effects("seat"), fit.marginal_effects("zone")
    switched = after(fit, "car", seat="a") - after(fit, "car", seat="b")
    np.testing.assert_allclose(seats.loc[("a", "car")], switched)
    switched = after(fit, None, zone="west") - after(fit, None, zone="east")
    np.testing.assert_allclose(zones.loc[("west", "chooser")], switched)
    with pytest.raises(cl.ChoiceError, match="categories"):
        fit.elasticities("zone")
    with pytest.raises(cl.ChoiceError, match="categories"):
        fitted("cost + C(wifi)", 0).elasticities("wifi")


def test_what_has_no_slope_is_refused_or_zero():
    stepped = fitted("I(cost > 4) + sqrt(changes)", 0)
    assert not stepped.elasticities("cost").to_numpy().any()
    with pytest.raises(cl.ChoiceError, match="only in steps"):
        stepped.marginal_effects("cost")
    with pytest.raises(cl.ChoiceError, match="no finite slope"):
        stepped.marginal_effects("changes")


def test_a_spline_goes_on_beyond_the_fitted_range(trips):
    train, test = long(trips).query("cost < 8.5 and mode == 'bus'"), long(trips)
    fit = cl.mnl("cost | 1 | bs(time, df=4)", train.take(np.arange(150)))
    assert 0 < fit.score(test)["loss"] < 2
    assert np.isfinite(fit.elasticities("time", test)).all(axis=None)


@pytest.mark.parametrize("formula", ["cost", "cost:income"])
def test_a_flat_fare_is_still_an_attribute(trips, tmp_path, formula):
    cl.mnl(formula, long(trips)).save(tmp_path)
    fit, flat = cl.load(tmp_path), long(trips).assign(cost=3.0)
    dearer = fit.shares(flat.assign_for("bus", cost=3.0001)) / fit.shares(flat) - 1
    np.testing.assert_allclose(fit.elasticities("cost", flat).loc["bus"], dearer * 30_000, 1e-3)


def test_a_catalogue_has_the_textbook_elasticities():
    table = make_catalogue(300, 4, 60)
    fit = cl.mnl("price + rating | 0", long(table, alt="item"))
    p, prices = fit.predict(), fit.data.wide("price").fillna(0)
    slopes = fit.params["price"] * prices * p
    expected = (np.diag(slopes.sum()) - slopes.T @ p) / p.sum()
    np.testing.assert_allclose(fit.elasticities("price"), expected, 1e-6, 1e-9)


def test_effects_through_a_network():
    trips = make_trips(900).assign(wifi=lambda t: 1 * (t["time"] % 1 < 0.5))
    fit = cl.lmnl("I(cost >= 5) + cost", long(trips), learn=["time", "wifi"], progress=False)
    switched = after(fit, "bus", wifi=1) - after(fit, "bus", wifi=0)
    np.testing.assert_allclose(fit.marginal_effects("wifi").loc["bus"], switched, atol=1e-6)
    for column, h in [("time", 1e-3), ("cost", 1e-7)]:
        moved = after(fit, "bus", **{column: trips[column] * (1 + h)})
        expected = pd.Series(moved / fit.shares() - 1) / h
        np.testing.assert_allclose(fit.elasticities(column).loc["bus"], expected, 0.02)
