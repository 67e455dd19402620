"""The shared estimation code, on models that give nothing but their log-likelihoods."""

import json
from dataclasses import dataclass

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from choicelens.estimation import registry
from choicelens.estimation.fitting import set_up
from choicelens.estimation.likelihood import Likelihood, log_probabilities
from choicelens.estimation.newton import maximise
from choicelens.formula.specification import Specification
from choicelens.logit.nested_likelihood import NestedLikelihood
from conftest import assert_same_fit, make_trips
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_ndtr


@dataclass(frozen=True, eq=False)
class PlainLogit(Likelihood):
    def log_likelihoods(self, theta):
        log_p = log_probabilities(self.design.utilities(theta), self.design.available)
        return self.unit_totals(self.of_chosen(log_p))


@dataclass(frozen=True, eq=False)
class Probit(Likelihood):
    def log_likelihoods(self, theta):
        utilities = self.design.utilities(theta)
        return log_ndtr(2 * self.of_chosen(utilities) - utilities.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Squared(PlainLogit):
    """Its first coefficient is minus a square, so zero is a stationary point, and a minimum."""

    def log_likelihoods(self, theta):
        return super().log_likelihoods(np.append(-(theta[0] ** 2), theta[1:]))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelledFit(cl.Fit):
    tags: list


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoPointFit(cl.Fit):
    """The coefficient of its first variable is half or one and a half times the fitted one."""

    def _kernel(self, scenario):
        utilities, available = self._utilities(scenario), scenario.data.available

        def kernel(_, theta):
            thetas = [np.append(share * theta[0], theta[1:]) for share in (0.5, 1.5)]
            low, high = (log_probabilities(utilities(x), available) for x in thetas)
            return np.logaddexp(low, high) - np.log(2)

        return kernel


@dataclass(frozen=True, eq=False)
class Spread(Likelihood):
    """Its last parameter moves the first coefficient up or down, with even chances."""

    @property
    def names(self):
        return [*self.design.names, "spread"]

    @property
    def start(self):
        return np.append(np.zeros(len(self.design.names)), 0.1)

    def log_likelihoods(self, theta):
        plain = PlainLogit(self.design, self.chosen, self.weights, persons=self.persons)
        step = theta[-1] * np.eye(len(theta) - 1)[0]
        return np.logaddexp(*(plain.log_likelihoods(theta[:-1] + x) for x in (step, -step)))


def fit(model, formula, data, *, cov=None, panel=False, kind=cl.Fit, **own):
    setup = set_up(formula, data, cov=cov)
    likelihood = model.of(setup.design, data, persons=data.persons if panel else None)
    maximum = maximise(likelihood, likelihood.start)
    return setup.fit_at(maximum, likelihood, kind, **own)


@given(st.integers(-6, 6), st.sampled_from([{}, {"person": "person"}, {"weight": "w"}]))
def test_differences_give_the_exact_logit_in_any_units(power, roles):
    trips = make_trips(150).assign(cost=lambda t: t["cost"] * 10.0**power)
    data = cl.ChoiceData.from_long(trips, **roles)
    ours, exact = fit(PlainLogit, "cost + time", data), cl.mnl("cost + time", data)
    assert_same_fit(ours, exact, 1e-6)
    np.testing.assert_allclose(ours.freedom, exact.freedom, 1e-5)


@pytest.mark.parametrize(("cov", "theirs"), [("classical", "nonrobust"), ("robust", "HC0")])
def test_a_probit_matches_statsmodels(cov, theirs):
    data = cl.simulate.confounded(500)
    x = pd.DataFrame({name: data.wide(name).diff(axis=1)["p2"] for name in ("price", "quality")})
    known = sm.Probit(data.choices, sm.add_constant(x)).fit(disp=False, cov_type=theirs)
    ours = fit(Probit, "price + quality", data, cov=cov)
    np.testing.assert_allclose(ours.params, known.params, 1e-6)
    np.testing.assert_allclose(ours.bse, known.bse, 1e-5)


def test_scores_by_person_give_the_clustered_errors(trips):
    trips["w"] = trips["person"] % 3 + 1
    data = cl.ChoiceData.from_long(trips, person="person", weight="w")
    data = data.take(np.flatnonzero(data.persons != 7))
    by_person, by_case = fit(PlainLogit, "cost", data, panel=True), cl.mnl("cost", data)
    np.testing.assert_allclose(by_person.params, by_case.params, 1e-7)
    # They differ only in the small-sample factor, (n - 1) / (n - k), which counts the units.
    factor = (198 / 196) / (596 / 594)
    np.testing.assert_allclose(by_person.covariance, factor * by_case.covariance, 1e-5)
    assert by_person.nobs == by_case.nobs


def test_a_panel_refuses_weights_that_vary_within_a_person(trips):
    data = cl.ChoiceData.from_long(trips, person="person", weight="w")
    with pytest.raises(cl.ChoiceError, match="must have one weight"):
        fit(PlainLogit, "cost", data, panel=True)


def test_a_saddle_is_no_result(trips):
    with pytest.raises(cl.ConvergenceError, match=r"saddle.*along `cost`\."):
        fit(Squared, "cost + time | 0", cl.ChoiceData.from_long(trips))


def test_effects_are_right_when_the_kernel_reads_a_variable(trips):
    trips = trips[(trips["chosen"] == 1) | (trips["mode"] != "rail") | (trips["id"] % 4 > 0)]
    data = cl.ChoiceData.from_long(trips)
    model = fit(PlainLogit, "cost + time | 0", data, kind=TwoPointFit)
    for alt in data.alts:
        dearer = data.assign_for(alt, cost=lambda t: t["cost"] * (1 + 1e-6))
        expected = (model.shares(dearer) / model.shares() - 1) / 1e-6
        np.testing.assert_allclose(model.elasticities("cost").loc[alt], expected, rtol=1e-4)


def test_a_spread_that_collapses_is_no_result_with_an_error_of_zero():
    """Tastes are equal, so about half of the samples have their maximum at a spread of zero."""
    refused = 0
    for seed in range(6):
        data = cl.ChoiceData.from_long(make_trips(seed=seed), person="person")
        try:
            assert fit(Spread, "cost + time | 0", data, panel=True).bse["spread"] > 0.01
        except cl.IdentificationError as error:
            refused += "no single maximum in `spread`" in str(error)
    assert 0 < refused < 6


def test_a_models_own_parameters_are_named_apart_and_tested_by_name(trips):
    tastes = np.where(trips["person"] % 2, 0.0, -0.8) * trips["cost"] - 0.04 * trips["time"]
    utility = tastes + np.random.default_rng(0).gumbel(size=len(trips))
    trips = trips.assign(chosen=utility == utility.groupby(trips["id"]).transform("max"))

    def spread(formula):
        data = cl.ChoiceData.from_long(trips.assign(spread=trips["time"]), person="person")
        return fit(Spread, formula, data, cov="classical", panel=True)

    assert cl.lr_test(spread("cost | 0"), spread("cost + time | 0"))["df"] == 1
    larger = cl.mnl("cost + time | income", cl.ChoiceData.from_long(trips))
    with pytest.raises(cl.ChoiceError, match="lacks `spread`"):
        cl.lr_test(spread("cost | 0"), larger)
    with pytest.raises(cl.ChoiceError, match="Two parameters are called `spread`"):
        spread("cost + spread | 0")


@pytest.mark.parametrize(
    ("formula", "named"), [("cost + twice + time", "`cost`, `twice`"), ("cost + tell", "`tell`")]
)
def test_a_flat_or_endless_likelihood_is_no_result(trips, formula, named):
    trips = trips.assign(twice=2 * trips["cost"], tell=trips["chosen"] * (trips["id"] < 20))
    with pytest.raises(cl.IdentificationError, match=f"no single maximum in {named}:"):
        fit(PlainLogit, formula, cl.ChoiceData.from_long(trips))


def test_the_nested_logits_exact_derivatives_are_those_of_its_log_likelihoods(trips):
    data = cl.ChoiceData.from_long(trips, weight="w")
    _, design = Specification.learn("cost + time", data)
    nested = NestedLikelihood.of(design, data, nest_of=np.array([0, 1, 0]), lambdas=["l"])
    theta, steps = np.array([0.2, -0.1, -0.3, -0.04, 0.7]), 1e-6 * np.eye(5)
    rises = [nested.log_likelihoods(theta + h) - nested.log_likelihoods(theta - h) for h in steps]
    np.testing.assert_allclose(nested.scores(theta), np.array(rises) / 2e-6, atol=1e-6)


def test_a_registered_class_is_saved_with_its_fields(trips, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "CLASSES", dict(registry.CLASSES))
    data = cl.ChoiceData.from_long(trips)
    own = fit(PlainLogit, "cost", data, kind=LabelledFit, tags=["a", 1])
    with pytest.raises(cl.ChoiceError, match="`LabelledFit` could not be opened again"):
        own.save(tmp_path)
    with pytest.raises(cl.ChoiceError, match="`mnl` belongs to"):
        registry.register("mnl", LabelledFit)
    registry.register("labelled", LabelledFit)
    own.save(tmp_path)
    assert json.loads((tmp_path / "fit.json").read_bytes())["model"] == "labelled"
    assert cl.load(tmp_path).tags == ["a", 1]
    del registry.CLASSES["labelled"]
    with pytest.raises(cl.ChoiceError, match="unknown kind `labelled`"):
        cl.load(tmp_path)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_new_table_keeps_its_persons_and_may_lack_them(trips, tmp_path, monkeypatch, as_file):
    fitted = cl.mnl("cost", cl.ChoiceData.from_long(trips, person="person"))
    seen, kernel = [], cl.Fit._kernel
    monkeypatch.setattr(cl.Fit, "_kernel", lambda f, s: seen.append(s.data.persons) or kernel(f, s))
    for table in (trips, trips.drop(columns="person"), trips.assign(person=np.nan)):
        table.to_csv(tmp_path / "new.csv", index=False)
        predicted = fitted.predict(tmp_path / "new.csv" if as_file else table)
        np.testing.assert_allclose(predicted, fitted.predict())
    np.testing.assert_array_equal(seen[0], fitted.data.persons)
    assert seen[2] is None and seen[4] is None
