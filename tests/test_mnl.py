"""The estimator against statsmodels, known truths, and models that have no estimate."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from choicelens.logit import mnl
from conftest import assert_same_fit, make_trips, widen
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.discrete.conditional_models import ConditionalLogit

long = cl.ChoiceData.from_long


@pytest.mark.parametrize(
    ("ours", "theirs"), [("classical", "nonrobust"), ("robust", "HC0"), (None, "cluster")]
)
def test_binary_logit_matches_statsmodels(trips, ours, theirs):
    data = long(trips, person="person").without("rail")
    x = sm.add_constant(pd.DataFrame({c: data.wide(c).eval("car - bus") for c in ("cost", "time")}))
    groups = {"cov_kwds": {"groups": data.persons}, "use_t": True} if theirs == "cluster" else {}
    reference = sm.Logit(data.choices, x).fit(disp=False, cov_type=theirs, **groups)
    fit = cl.mnl("cost + time", data, cov=ours)
    for name in ("params", "bse", "pvalues", "llf", "aic", "bic"):
        np.testing.assert_allclose(getattr(fit, name), getattr(reference, name), 1e-5, 1e-12)
    np.testing.assert_allclose(fit.conf_int(0.1), reference.conf_int(0.1), 1e-5)


def test_choosers_variables_match_mnlogit(trips):
    table = widen(trips)
    reference = sm.MNLogit(table["mode"], sm.add_constant(table[["income", "w"]])).fit(disp=False)
    fit = cl.mnl("0 | income + w", long(trips))
    np.testing.assert_allclose(fit.params, reference.params.to_numpy().ravel(), 1e-6)
    np.testing.assert_allclose(fit.bse, reference.bse.to_numpy().ravel(), 1e-6)
    effects = reference.get_margeff().margeff[0]
    np.testing.assert_allclose(fit.marginal_effects("income").loc["chooser"], effects, 1e-5)


def test_all_three_parts_with_ragged_choice_sets_match_conditional_logit(trips):
    trips = trips[(trips["chosen"] == 1) | (trips.index % 4 > 0)].assign(
        time=lambda t: t["time"] / 30
    )
    fit = cl.mnl("cost | w | time", long(trips))
    x = pd.DataFrame(index=trips.index)
    for name in fit.params.index:
        variable, _, alt = name.partition(":")
        x[name] = trips.get(variable, 1.0) * (trips["mode"] == alt if alt else 1)
    model = ConditionalLogit(trips["chosen"], x, groups=trips["id"])
    reference = model.fit(method="newton", disp=False)
    np.testing.assert_allclose(fit.params, reference.params, 1e-5)
    np.testing.assert_allclose(fit.bse, reference.bse, 1e-4)
    assert fit.llf == pytest.approx(reference.llf)


@pytest.mark.parametrize("cov", ["classical", "robust", "cluster"])
def test_frequency_weights_are_repeated_cases(trips, cov):
    copies = pd.concat(trips[trips["w"] > k].assign(id=trips["id"] + 1000 * k) for k in range(3))
    weighted = long(trips, weight="w", weight_kind="frequency", person="person")
    assert_same_fit(
        cl.mnl("cost | income", weighted, cov=cov),
        cl.mnl("cost | income", long(copies, person="person"), cov=cov),
    )


def test_sampling_weights_match_a_weighted_glm_and_have_no_scale(trips):
    data = long(trips, weight="w").without("rail")
    x = sm.add_constant(data.wide("cost").eval("car - bus"))
    model = sm.GLM(data.choices, x, sm.families.Binomial(), var_weights=data.weights)
    reference, fit = model.fit(cov_type="HC0"), cl.mnl("cost", data)
    assert fit.cov_type == "robust" and "robust" in str(fit.summary())
    np.testing.assert_allclose(fit.params, reference.params, 1e-6)
    np.testing.assert_allclose(fit.bse, reference.bse, 1e-5)
    assert_same_fit(
        fit, cl.mnl("cost", long(trips.assign(w=trips["w"] * 1e6), weight="w").without("rail"))
    )


@given(st.integers(-9, 9), st.integers(-9, 9))
def test_units_rescale_only_their_own_coefficient(a, b):
    trips = make_trips(200)
    plain = cl.mnl("cost + time | income", long(trips))
    scaled = trips.assign(
        cost=trips["cost"] * 10.0**a + 10.0 ** (a + 3), income=trips["income"] * 10.0**b
    )
    fit = cl.mnl("cost + time | income", long(scaled))
    units = 10.0 ** np.array([0, 0, a, 0, b, b])
    np.testing.assert_allclose(fit.params * units, plain.params, 1e-6)
    np.testing.assert_allclose(fit.bse * units, plain.bse, 1e-5)


def test_a_wild_value_is_not_taken_for_separation(trips):
    row = (trips["chosen"] == 0).idxmax()
    wild = trips.assign(cost=trips["cost"].mask(trips.index == row, 1e7))
    assert_same_fit(cl.mnl("cost + time", long(wild)), cl.mnl("cost + time", long(trips.drop(row))))


def test_a_start_from_a_sample_ends_at_the_same_maximum(monkeypatch):
    trips = make_trips(4000)
    trips["rare"] = trips.index.isin(range(0, 90, 4)) * 1.0  # the sample cannot estimate this one
    for formula in ("cost + time | income", "cost + rare"):
        cold = cl.mnl(formula, long(trips))
        with monkeypatch.context() as patch:
            patch.setattr(mnl, "PILOT_FROM", 2000)
            assert_same_fit(cl.mnl(formula, long(trips)), cold)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("cost + time + total", "`cost`, `time`, `total` are collinear.*Remove one"),
        ("cost | rich + poor", "`asc:car`.*`rich:car`.*`poor:rail` are collinear.*reference"),
        ("cost + is_car", "`asc:car`, `is_car` are collinear"),
        ("cost + income", r"`income` is the same for every alternative.*`cost \| income`"),
        ("cost + chosen", "`chosen` is the choice itself"),
        ("cost + time + lucky", "separation: `lucky` predicts"),
        ("cost + time + part", "separation: a combination of `cost`, `part`"),
        ("cost | never_rail", "separation: `never_rail:rail`"),
    ],
)
def test_models_without_an_estimate(trips, formula, message):
    lucky = trips["chosen"] * (trips["id"] < 5)
    by_rail = trips["id"].isin(trips.query("mode == 'rail' and chosen == 1")["id"])
    table = trips.assign(
        total=trips["cost"] + 0.1 * trips["time"],
        rich=trips["income"] > 50,
        poor=trips["income"] <= 50,
        is_car=trips["mode"] == "car",
        lucky=lucky,
        part=trips["cost"] + lucky,
        never_rail=~by_rail & (trips["id"] < 60),
    )
    with pytest.raises(cl.IdentificationError, match=message):
        cl.mnl(formula, long(table))


def test_an_alternative_that_is_never_chosen(trips):
    data = long(trips[~trips["id"].isin(trips.query("mode == 'rail' and chosen == 1")["id"])])
    with pytest.raises(cl.IdentificationError, match="Nobody chose `rail`"):
        cl.mnl("cost", data)
    assert cl.mnl("cost", data.without("rail")).params["cost"] < 0


def test_no_convergence_is_an_error(trips):
    with pytest.raises(cl.ConvergenceError, match="did not converge"):
        cl.mnl("cost + time", long(trips), max_iterations=2)
