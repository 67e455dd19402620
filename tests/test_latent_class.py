"""The latent class logit, against a likelihood written apart from it, and known truths."""

from dataclasses import replace

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.estimation.likelihood import central_differences
from choicelens.logit.latent import search
from choicelens.logit.latent.classes import Classes
from conftest import assert_same_fit
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

FORMULA, VARIABLES = "price + time + comfort | 0", ["price", "time", "comfort"]


@pytest.fixture(scope="module")
def table():
    """With ragged choice sets, panels of several lengths, and weights."""
    table, rng = cl.simulate.classes(300, seed=1).table, np.random.default_rng(0)
    kept = (table["chosen"] | (rng.random(len(table)) < 0.8)) & (table["case"] % 7 > 0)
    return table[kept].assign(w=lambda t: 1 + t["person"] % 3)


def read(table, **options):
    return cl.ChoiceData.from_long(table, "case", "route", "chosen", person="person", **options)


@pytest.fixture(scope="module")
def fit(table):
    return cl.latent_class(FORMULA, read(table), membership="income")


def by_hand(table, params):
    """Each row's probability in each class, and each person's class shares and joint chances."""
    columns = [[params.get(f"{x}:class{c}", params.get(x)) for c in (1, 2)] for x in VARIABLES]
    odds = np.exp(table[VARIABLES] @ np.array(columns))
    p = odds / odds.groupby(table["case"]).transform("sum")
    income = table.groupby("person")["income"].first()
    second = special.expit(
        params["membership:class2"] + params["membership:income:class2"] * income
    )
    shares = pd.DataFrame({0: 1 - second, 1: second})
    return p, shares, shares * p[table["chosen"]].groupby(table["person"]).prod()


@pytest.mark.parametrize("vary", [None, ["time", "PRICE"]])
def test_it_is_the_maximum_of_the_weighted_likelihood_with_its_sandwich(table, vary):
    data = read(table, weight="w")
    fit = cl.latent_class(FORMULA, data, vary=vary, membership="income", cov="robust")
    weights = table.groupby("person")["w"].first().to_numpy() / data.weights.mean()

    def each(theta):
        return weights * np.log(by_hand(table, pd.Series(theta, fit.params.index))[2].sum(axis=1))

    theta, steps = fit.params.to_numpy(), np.full(len(fit.params), 1e-4)
    assert fit.llf == pytest.approx(each(theta).sum()) == fit.score()["llf"]
    scores = central_differences(each, theta, steps)
    np.testing.assert_allclose(scores.sum(axis=1), 0, atol=1e-4)
    hessian = central_differences(
        lambda x: central_differences(each, x, steps).sum(1), theta, steps
    )
    assert np.linalg.eigvalsh(hessian).max() < 0
    expected = np.linalg.norm(np.linalg.solve(hessian, scores), axis=1)
    np.testing.assert_allclose(fit.bse, expected, rtol=1e-3)


def test_predictions_shares_and_individuals_match_the_formulas(table, fit):
    p, shares, joint = by_hand(table, fit.params)
    mixed = (p.to_numpy() * shares.loc[table["person"]].to_numpy()).sum(axis=1)
    np.testing.assert_allclose(fit.predict(long=True), mixed)
    np.testing.assert_allclose(fit.individual(), joint.div(joint.sum(axis=1), axis=0))
    assert fit.individual().index.equals(joint.index)
    np.testing.assert_allclose(fit.class_shares()["share"], shares.mean())
    for column in ("time", "income"):
        moved = fit.data.assign(**{column: lambda t, x=column: 1.0001 * t[x]})
        expected = (fit.shares(moved) / fit.shares() - 1) / 1e-4
        np.testing.assert_allclose(fit.elasticities(column).sum(), expected, atol=1e-4)


def test_values_in_money_go_by_class(fit):
    ratio = fit.ratio("time:class2", "price:class2")
    np.testing.assert_allclose(
        fit.wtp("price").loc["time:class2"].iloc[:2], ratio.iloc[:2] * [-1, 1]
    )
    np.testing.assert_allclose(
        fit.surplus(fit.data.assign(price=lambda t: t["price"] - 2), "price"), 2
    )
    with pytest.raises(cl.ChoiceError, match="who belongs"):
        fit.surplus(fit.data.assign(income=lambda t: t["income"] + 1), "price")


def test_the_truth_is_recovered_in_one_order_whatever_the_seed_and_units(table, fit):
    assert ((fit.params - cl.simulate.classes(1).truth).abs() < 3 * fit.bse).all()
    for seed in (1, 2):
        shuffled = read(table.sample(frac=1, random_state=seed))
        assert_same_fit(
            fit, cl.latent_class(FORMULA, shuffled, membership="income", seed=seed), 1e-5
        )
    rescaled = table.assign(time=3600 * table["time"], income=5e4 + 2e4 * table["income"])
    assert cl.latent_class(FORMULA, read(rescaled), membership="income").llf == pytest.approx(
        fit.llf
    )


def test_starts_on_a_sample_of_the_people_find_the_same_maximum(table, fit, monkeypatch):
    monkeypatch.setattr(search, "PILOT_CASES", 500)
    monkeypatch.setattr(search, "LEAST_PILOT_PERSONS", 50)
    assert_same_fit(fit, cl.latent_class(FORMULA, read(table), membership="income"), 1e-5)


@given(st.permutations(range(3)), st.integers(0, 99))
def test_reordering_the_classes_keeps_the_model(order, seed):
    classes, rng = Classes(3, ["a", "b", "c"], ["a", "c"], ["z"]), np.random.default_rng(seed)
    theta, traits = rng.normal(size=len(classes.names)), rng.normal(size=(2, 5))
    moved = classes.reordered(theta, np.array(order))
    np.testing.assert_allclose(moved[classes.places], theta[classes.places][order])
    np.testing.assert_allclose(
        classes.log_shares(moved, traits), classes.log_shares(theta, traits)[order]
    )


def test_a_class_with_a_fixed_coefficient_keeps_its_number(table):
    fit = cl.latent_class(FORMULA, read(table), fixed={"time:class1": -1.6})
    assert fit.params["time:class1"] == -1.6 and fit.bse["time:class1"] == 0
    assert fit.class_shares().loc["class1", "share"] < 0.5 and fit.df_model == 6


def test_the_saddle_of_equal_classes_is_no_result(table, monkeypatch):
    monkeypatch.setattr(search, "START_SPREAD", 0)
    with pytest.raises(cl.IdentificationError, match="equal coefficients"):
        cl.latent_class(FORMULA, read(table))


def test_an_empty_class_is_an_error(table):
    absurd = {f"{name}:class3": 30 for name in VARIABLES}
    with pytest.raises(cl.IdentificationError, match="is empty"):
        cl.latent_class(FORMULA, read(table), 3, fixed=absurd, starts=3)


def test_a_runaway_class_is_an_error_and_a_row_of_the_table(table):
    cheapest = table["price"] == table.groupby("case")["price"].transform("min")
    data = read(table.assign(chosen=cheapest.where(table["true_class"] == 1, table["chosen"])))
    with pytest.raises(cl.IdentificationError, match=r"runs away.*`price:class1`"):
        cl.latent_class(FORMULA, data, starts=3)
    rows = cl.class_table(FORMULA, data, 2, starts=3)
    assert "runs away" in rows.loc[2, "problem"] and rows["bic"].idxmin() == 1


def test_the_table_finds_the_true_number(table, fit):
    rows = cl.class_table(FORMULA, read(table), 3, membership="income", starts=4)
    assert rows["bic"].idxmin() == 2 and rows.loc[2, "bic"] == pytest.approx(fit.bic)
    assert rows.loc[1, "llf"] == cl.mnl(FORMULA, read(table)).llf
    assert 0.5 < rows.loc[2, "separation"] < 1


def test_categories_and_blanks_in_membership_and_saving(table, tmp_path):
    table = table.assign(band=np.where(table["income"] > 0, "high", "low"))
    table.loc[table["person"] == 5, "band"] = None
    fit = cl.latent_class(FORMULA, read(table, drop_incomplete=True), membership=["band"])
    assert fit.sample.persons == 299 and fit.params["membership:band[low]:class2"] < 0
    fit.save(tmp_path)
    loaded, poor = cl.load(tmp_path), table.query("band == 'low'")
    assert str(loaded) == str(fit)
    expected = fit.individual().loc[poor["person"].unique()]
    pd.testing.assert_frame_equal(loaded.individual(poor), expected)
    np.testing.assert_allclose(loaded.predict(poor), fit.predict().loc[poor["case"].unique()])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": 1}, "`classes` must be"),
        ({"classes": 2.5}, "`classes` must be"),
        ({"vary": []}, "is empty"),
        ({"vary": "tiem"}, "Did you mean `time`"),
        ({"starts": 0}, "`starts` must be"),
        ({"membership": "price"}, "varies within case"),
        ({"membership": "I(case > 3)"}, "changes between one person's cases"),
        ({"membership": "income + I(2 * income)"}, "combination of the others"),
        ({"membership": "income | w"}, "no bar"),
        ({"fixed": {"time": 0}}, "no coefficient `time`"),
    ],
)
def test_what_cannot_be_fitted_is_refused(table, options, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.latent_class(FORMULA, read(table), **options)


def test_the_number_of_classes_has_no_likelihood_ratio_test(fit):
    plain = cl.mnl(FORMULA, fit.data, cov="classical")
    with pytest.raises(cl.ChoiceError, match="not chi-squared"):
        cl.lr_test(plain, replace(fit, cov_type="classical"))
