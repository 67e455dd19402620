"""What can be asked of a fit."""

import json

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from conftest import assert_same_fit, widen
from scipy import special, stats

long = cl.ChoiceData.from_long


@pytest.fixture
def fit(trips):
    return cl.mnl("cost + time", long(trips))


def with_tram(trips):
    return pd.concat([trips, trips.query("mode == 'rail'").assign(mode="tram")]).drop(
        columns="chosen"
    )


def test_predict_and_score_follow_the_formula(trips, fit):
    b = fit.params
    utility = b["cost"] * trips["cost"] + b["time"] * trips["time"]
    utility += trips["mode"].map({"bus": 0, "car": b["asc:car"], "rail": b["asc:rail"]})
    p = special.softmax(utility.to_numpy().reshape(-1, 3), axis=1)
    np.testing.assert_allclose(fit.predict(trips.drop(columns="chosen").iloc[::-1]), p)
    chosen = trips["chosen"].to_numpy().reshape(-1, 3).argmax(axis=1)
    expected = {
        "llf": fit.llf,
        "loss": -fit.llf / 600,
        "accuracy": (p.argmax(axis=1) == chosen).mean(),
    }
    assert fit.score(trips).to_dict() == pytest.approx(expected)


def test_new_data_in_another_order_of_alternatives(trips, fit):
    new = cl.ChoiceData.from_wide(widen(trips), None, ["rail", "bus", "car"])
    np.testing.assert_allclose(fit.predict(new)[["bus", "car", "rail"]], fit.predict())


def test_weighted_shares_reproduce_the_observed(trips):
    fit = cl.mnl("cost", long(trips, weight="w"))
    observed = trips.query("chosen == 1").groupby("mode")["w"].sum()
    np.testing.assert_allclose(fit.shares(trips.drop(columns="chosen")), observed / observed.sum())


def test_removing_an_alternative_even_the_base(trips, fit):
    rest = fit.predict()[["car", "rail"]]
    expected = rest.div(rest.sum(axis=1), axis=0).mean()
    np.testing.assert_allclose(fit.shares(remove=["bus"]), expected)
    np.testing.assert_allclose(fit.shares(trips.query("mode != 'bus'")), expected)


def test_adding_an_alternative(trips, fit):
    with pytest.raises(cl.ChoiceError, match=r"`tram`.*constants="):
        fit.shares(with_tram(trips))
    twin = fit.shares(with_tram(trips), like={"tram": "rail"})
    assert twin["tram"] == pytest.approx(twin["rail"]) and twin.sum() == pytest.approx(1)
    doubled = fit.shares(with_tram(trips), constants={"tram": fit.params["asc:rail"] + np.log(2)})
    assert doubled["tram"] == pytest.approx(2 * doubled["rail"])
    with pytest.raises(
        cl.ChoiceError, match="`tram` is new, so it has no coefficient for `income`"
    ):
        cl.mnl("cost | income", long(trips)).shares(with_tram(trips), constants={"tram": 0})


def test_adding_an_alternative_to_a_wide_table(trips, fit):
    table = widen(trips)
    table[["cost.tram", "time.tram"]] = table[["cost.rail", "time.rail"]]
    wide = cl.mnl("cost + time", cl.ChoiceData.from_wide(widen(trips), "mode"))
    assumed = {"constants": {"tram": -0.5}}
    np.testing.assert_allclose(
        wide.shares(table, **assumed), fit.shares(with_tram(trips), **assumed)
    )


def test_share_intervals_of_constants_alone_are_binomial(trips):
    table = cl.mnl("1", long(trips)).share_intervals()
    np.testing.assert_allclose(
        table["se"], np.sqrt(table["share"] * (1 - table["share"]) / 600), 1e-5
    )


def test_ratio_matches_draws_from_the_estimates(fit):
    draws = np.random.default_rng(0).multivariate_normal(fit.params, fit.covariance / 100, 50_000)
    ratio = fit.ratio("time", "cost")
    assert ratio["estimate"] == fit.params["time"] / fit.params["cost"]
    assert ratio["se"] == pytest.approx(10 * (draws[:, 3] / draws[:, 2]).std(), rel=0.02)


@pytest.mark.parametrize("term", ["cost", "log(cost)"])
def test_elasticities_match_the_closed_form(trips, term):
    fit = cl.mnl(term, long(trips))
    p = fit.predict().to_numpy()
    slope = fit.params[term] * (fit.data.wide("cost").to_numpy() if term == "cost" else 1)
    expected = (np.diag((slope * p).sum(axis=0)) - (slope * p).T @ p) / p.sum(axis=0)
    np.testing.assert_allclose(fit.elasticities("cost"), expected, 1e-6)
    with pytest.raises(cl.ChoiceError, match="`time`"):
        fit.elasticities("time")


def test_likelihood_ratio_test(trips, fit):
    larger = cl.mnl("cost + time | income", long(trips))
    statistic = 2 * (larger.llf - fit.llf)
    assert cl.lr_test(fit, larger).tolist() == pytest.approx(
        [statistic, 2, stats.chi2.sf(statistic, 2)]
    )
    for other, message in [
        (cl.mnl("cost | income", long(trips)), "lacks `time`"),
        (cl.mnl("cost", long(trips[3:])), "same cases"),
        (cl.mnl("cost", long(trips, person="person")), "independent cases"),
    ]:
        with pytest.raises(cl.ChoiceError, match=message):
            cl.lr_test(fit, other)


def test_nesting_is_judged_by_what_the_variables_span(trips):
    data = long(trips.assign(total=trips["cost"] + trips["time"] / 10))
    larger = cl.mnl("cost + time", data, base="rail")
    assert cl.lr_test(cl.mnl("total", data, base="car"), larger)["df"] == 1
    with pytest.raises(cl.ChoiceError, match=r"lacks `log\(cost\)`"):
        cl.lr_test(cl.mnl("log(cost)", data), larger)


def test_ratio_error_leaves_out_constants_and_counts_a_withheld_coefficient_as_a_miss():
    reference = pd.Series({"asc:b": 5.0, "Girl": 2.0, "Dog": 1.0, "Cat": 0.5, "Man": 1.0})
    fit = pd.Series({"asc:b": -9.0, "Girl": 4.0, "Dog": 1.0, "Cat": 3.0})
    assert cl.ratio_error(fit, reference, ref="Girl") == pytest.approx(0.25 + 0.5)
    assert np.isnan(cl.ratio_error(fit.mask(fit.index == "Cat"), reference))


def test_names_stay_text_in_every_table(trips):
    fit = cl.mnl("`<b>a_1%`", long(trips.assign(**{"<b>a_1%": trips["cost"]})).labelled("<i>&"))
    for report in (fit.summary(), cl.compare({"<u>": fit, "other": cl.mnl("time", long(trips))})):
        assert "<b>a_1%" in report.as_text()
        assert "&lt;b&gt;a_1%" in report.as_html()
        assert not any(tag in report.as_html() for tag in ("<b>", "<i>", "<u>"))
        assert r"a\_1\%" in report.as_latex() and r"<i>\&" in report.as_latex()
        assert f"{fit.params.iloc[-1]:.3f}"[:-1] in report.as_latex()


def test_save_and_load(trips, fit, tmp_path):
    fit.save(tmp_path / "fit")
    loaded = cl.load(tmp_path / "fit")
    assert_same_fit(loaded, fit, rtol=0)
    assert str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(loaded.elasticities("cost", trips), fit.elasticities("cost"))
    with pytest.raises(cl.ChoiceError, match="holds no data"):
        loaded.predict()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "version 99"),
        (lambda text: text.replace("cost + time", "cost + print(1)"), "not allowed"),
    ],
)
def test_a_damaged_fit_is_refused(fit, tmp_path, edit, message):
    fit.save(tmp_path)
    (tmp_path / "fit.json").write_text(edit((tmp_path / "fit.json").read_text()))
    with pytest.raises(cl.ChoiceError, match=message):
        cl.load(tmp_path)
