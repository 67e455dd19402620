"""Willingness to pay, logsums and surplus, in the models that have a closed form."""

from dataclasses import replace

import choicelens as cl
import numpy as np
import pytest
from conftest import make_trips
from scipy import integrate, special


@pytest.fixture(scope="module")
def data():
    return cl.ChoiceData.from_long(make_trips(), weight="w")


@pytest.fixture(scope="module", params=["mnl", "nested"])
def fit(request, data):
    if request.param == "mnl":
        return cl.mnl("cost + time | income", data)
    return cl.nested(
        "cost + time | income", data, {"public": ["bus", "rail"]}, fixed={"lambda:public": 0.6}
    )


def dearer(data, rise):
    return data.assign_for("bus", cost=lambda table: table["cost"] + rise)


def test_a_logsum_is_the_expected_best_utility(data):
    fit = cl.mnl("cost + time | 0", data)
    utilities = sum(fit.params[x] * data.wide(x) for x in ("cost", "time"))
    np.testing.assert_allclose(fit.logsums(), special.logsumexp(utilities, axis=1))
    assert fit.logsums().index.equals(data.cases)


def test_a_surplus_is_the_area_under_the_demand_curve(data, fit):
    rises = np.linspace(0, 2, 9)
    demand = [fit.predict(dearer(data, rise))["bus"] for rise in rises]
    area = integrate.simpson(demand, x=rises, axis=0)
    np.testing.assert_allclose(fit.surplus(dearer(data, 2), price="cost"), -area, atol=1e-5)
    np.testing.assert_allclose(
        fit.surplus(remove=["bus"]), fit.surplus(dearer(data, 500)), atol=1e-9
    )


def test_the_intervals_match_draws_of_the_coefficients(data, fit):
    thetas = np.random.default_rng(0).multivariate_normal(fit.params, fit.covariance, 300)
    changed = dearer(data, 2)
    gains = np.array([replace(fit, params=0 * fit.params + x).surplus(changed) for x in thetas])
    mean = fit.surplus(changed, intervals="mean")
    assert mean["estimate"] == pytest.approx(np.average(fit.surplus(changed), weights=data.weights))
    assert mean["se"] == pytest.approx(np.average(gains, 1, data.weights).std(), rel=0.15)
    np.testing.assert_allclose(
        fit.surplus(changed, intervals="cases")["se"], gains.std(0), rtol=0.2
    )


def test_willingness_to_pay_is_what_leaves_people_as_well_off(data, fit):
    values = fit.wtp("COST")
    assert "cost" not in values.index and not values.index.str.startswith("lambda").any()
    traded = dearer(
        data.assign_for("bus", time=lambda t: t["time"] + 1), values.loc["time", "estimate"]
    )
    np.testing.assert_allclose(fit.surplus(traded), 0, atol=1e-10)
    assert values.loc["time", "upper"] == -fit.ratio("time", "cost")["lower"]


def test_a_new_alternative_is_worth_what_its_removal_costs(data, tmp_path):
    fit, both = cl.mnl("cost + time", data), data.take(data.choices != 2)
    fit.save(tmp_path)
    gained = cl.load(tmp_path).surplus(both, before=both.without("rail"))
    np.testing.assert_allclose(gained, -fit.surplus(before=both, remove=["rail"]))
    assert (gained > 0).all()
    np.testing.assert_allclose(cl.load(tmp_path).surplus(both, add=["rail"]), gained)
    with pytest.raises(cl.ChoiceError, match="`before`"):
        cl.load(tmp_path).surplus(both)


@pytest.mark.parametrize("formula", ["cost + cost:income", "cost + I(cost**2)"])
def test_a_price_with_several_coefficients_has_no_one_value(data, formula):
    with pytest.raises(cl.ChoiceError, match="no one value"):
        cl.mnl(formula, data).wtp("cost")


def test_a_surplus_that_would_mean_nothing_is_refused(data, fit):
    with pytest.raises(cl.ChoiceError, match="same cases"):
        fit.surplus(data.take(np.arange(10)))
    with pytest.raises(cl.ChoiceError, match="not negative"):
        cl.mnl("cost", data, fixed={"cost": 0.1}).surplus(remove=["bus"])
    with pytest.raises(cl.ChoiceError, match="`intervals`"):
        fit.logsums(intervals="all")
