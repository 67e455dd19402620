"""`fixed=` in each model, and nests that share a lambda."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from conftest import make_trips

NESTS = {"public": ["bus", "rail"]}


@pytest.fixture(scope="module")
def data():
    return cl.ChoiceData.from_long(make_trips())


def test_a_fixed_coefficient_is_an_offset(data):
    pair = data.without("rail")
    cost, time = (pair.wide(x)["car"] - pair.wide(x)["bus"] for x in ("cost", "time"))
    options = {"family": sm.families.Binomial(), "offset": -0.5 * cost}
    theirs = sm.GLM(pair.choices, sm.add_constant(time), **options).fit(cov_type="HC0")
    ours = cl.mnl("cost + time", pair, fixed={"Cost": -0.5}, cov="robust")
    np.testing.assert_allclose(ours.params.drop("cost"), theirs.params)
    np.testing.assert_allclose(ours.bse.drop("cost"), theirs.bse, rtol=1e-5)
    assert (ours.llf, ours.aic) == pytest.approx((theirs.llf, theirs.aic))
    assert ours.fixed == ["cost"] and ours.conf_int().loc["cost"].tolist() == [-0.5, -0.5]
    assert ours.summary().table.loc["cost", "s.e."] == "fixed" and np.isnan(ours.pvalues["cost"])


@pytest.mark.parametrize("model", [cl.mnl, lambda *x, **y: cl.nested(*x, NESTS, **y)])
def test_fixing_at_the_estimate_changes_no_other(data, model, tmp_path):
    free = model("cost + time", data)
    held = model("cost + time", data, fixed=free.params[["time"]])
    np.testing.assert_allclose(held.params, free.params, atol=1e-7)
    assert (held.bse <= free.bse + 1e-9).all() and held.df_model == free.df_model - 1
    held.save(tmp_path)
    assert str(cl.load(tmp_path)) == str(held)
    assert (held.share_intervals()["se"] > 0).all()


def test_everything_can_be_fixed(data):
    fit = cl.mnl("cost | 0", data, fixed={"cost": 0})
    assert fit.llf == pytest.approx(fit.llnull) and (fit.share_intervals()["se"] == 0).all()


def test_fixing_identifies_what_the_data_cannot(data):
    twice = cl.mnl("cost + I(2 * cost)", data, fixed={"cost": -1})
    assert twice.params["I(2 * cost)"] == pytest.approx(
        (cl.mnl("cost", data).params["cost"] + 1) / 2
    )
    unchosen = cl.mnl("cost", data.take(data.choices != 2), fixed={"asc:rail": -3})
    assert unchosen.shares()["rail"] < 0.1


def test_a_lambda_of_one_is_the_plain_logit(data):
    fit = cl.nested("cost + time", data, NESTS, fixed={"lambda:public": 1})
    np.testing.assert_allclose(fit.bse.iloc[:-1], cl.mnl("cost + time", data).bse, rtol=1e-5)
    with pytest.raises(cl.ChoiceError, match="above zero"):
        cl.nested("cost + time", data, NESTS, fixed={"lambda:public": 0})


def test_a_shared_lambda_is_the_best_of_equal_ones(tmp_path):
    trips, nests = cl.datasets.commuters(), {"road": ["car", "carpool"], "public": ["bus", "rail"]}
    fit = cl.nested("cost + time", trips, nests, shared=True)
    best, error = fit.params["lambda:shared"], fit.bse["lambda:shared"]

    def held(value):
        return cl.nested("cost + time", trips, nests, fixed={f"lambda:{x}": value for x in nests})

    np.testing.assert_allclose(held(best).predict(), fit.predict(), atol=1e-7)
    falls = [fit.llf - held(best + step * error).llf for step in (-0.01, 0.01)]
    assert falls == pytest.approx([0.01**2 / 2] * 2, rel=0.02)
    assert cl.lr_test(fit, cl.nested("cost + time", trips, nests))["df"] == 1
    larger = cl.nested("cost + time + I(time**2) + I(cost**2)", trips, nests, shared=True)
    with pytest.raises(cl.ChoiceError, match="lambdas that differ"):
        cl.lr_test(cl.nested("cost + time", trips, nests), larger)
    fit.save(tmp_path)
    pd.testing.assert_frame_equal(cl.load(tmp_path).predict(trips), fit.predict())


def test_a_likelihood_ratio_tests_a_fixed_value(data):
    free, held = (cl.mnl("cost + time", data, fixed=x) for x in (None, {"cost": -0.25}))
    wald = ((free.params["cost"] + 0.25) / free.bse["cost"]) ** 2
    assert cl.lr_test(free, held)[["df", "statistic"]].tolist() == pytest.approx([1, wald], rel=0.1)
    with pytest.raises(cl.ChoiceError, match="another value of cost"):
        cl.lr_test(cl.mnl("cost", data), cl.mnl("cost + time | income", data, fixed={"cost": -0.3}))


@pytest.mark.parametrize("fixed", [{"cots": 1}, {"cost": np.nan}, {"cost": "1"}, ["cost"]])
def test_a_wrong_value_is_refused(data, fixed):
    with pytest.raises(cl.ChoiceError, match=r"`cost`|mapping"):
        cl.mnl("cost", data, fixed=fixed)
