"""The mixed logit, against quadrature, differences and known truths."""

import tracemalloc
from dataclasses import replace

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.estimation.fitting import set_up
from choicelens.estimation.likelihood import central_differences
from choicelens.logit.mixed import likelihood as simulated
from choicelens.logit.mixed.centring import centred
from choicelens.logit.mixed.draws import Draws
from choicelens.logit.mixed.estimation import Simulation
from choicelens.logit.mixed.tastes import Tastes
from conftest import assert_same_fit, make_catalogue
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

FORMULA, VARIABLES = "price + time + comfort | 0", ["price", "time", "comfort"]
BOTH = {"time": "normal", "comfort": "normal"}
SHAPES = {
    "normal": lambda m, s: stats.norm(m, s),
    "lognormal": lambda m, s: stats.lognorm(s, scale=np.exp(m)),
    "uniform": lambda m, s: stats.uniform(m - s, 2 * s),
    "triangular": lambda m, s: stats.triang(0.5, m - s, 2 * s),
}


@pytest.fixture(scope="module")
def data():
    return cl.simulate.tastes(300, seed=1)


@pytest.fixture(scope="module")
def fit(data):
    return cl.mixed(FORMULA, data, BOTH)


def read(table, **options):
    return cl.ChoiceData.from_long(
        table, "case", "route", "chosen", **{"person": "person"} | options
    )


def ragged(data, seed=0):
    """The table without some rows that were not chosen, and without some cases."""
    rng, table = np.random.default_rng(seed), data.table
    kept = table["chosen"] | (rng.random(len(table)) < 0.7)
    return table[kept & (rng.random(len(data)) < 0.8)[table["case"]]]


def by_quadrature(table, params, distribution, nodes=400):
    """With a random comfort: its values, and each row's probability at each of them."""
    values = SHAPES[distribution](*params[2:]).ppf((np.arange(nodes) + 0.5) / nodes)
    common = table[["price", "time"]].to_numpy() @ params[:2]
    utilities = pd.DataFrame(common[:, None] + np.outer(table["comfort"], values), table.index)
    odds = np.exp(utilities - utilities.groupby(table["case"]).transform("max"))
    return values, odds / odds.groupby(table["case"]).transform("sum")


def likelihoods(table, p, by="person"):
    return p[table["chosen"]].groupby(table[by]).prod()


@pytest.mark.parametrize("distribution", SHAPES)
def test_likelihood_predictions_and_individuals_match_quadrature(data, distribution):
    table = ragged(data)
    fit = cl.mixed(FORMULA, read(table), {"comfort": distribution}, draws=2048)
    values, p = by_quadrature(table, fit.params.to_numpy(), distribution, 2000)
    each = likelihoods(table, p)
    assert fit.llf == pytest.approx(np.log(each.mean(axis=1)).sum(), abs=0.1)
    assert fit.score()["llf"] == pytest.approx(fit.llf, abs=0.05)
    np.testing.assert_allclose(fit.predict(long=True), p.mean(axis=1), atol=3e-3)
    means = each @ values / each.sum(axis=1)
    assert (fit.individual()["comfort"] - means).abs().median() < 2e-3
    shape = SHAPES[distribution](*fit.params.iloc[2:])
    expected = [shape.mean(), shape.std(), shape.median(), shape.sf(0)]
    np.testing.assert_allclose(fit.tastes.loc["comfort"], expected, atol=1e-4)


@pytest.mark.parametrize("panel", [True, False])
def test_estimates_and_errors_are_those_of_a_general_optimiser(data, panel):
    table = data.table
    fit = cl.mixed(FORMULA, data, {"comfort": "normal"}, panel=panel, cov="robust", draws=2048)

    def each(params):
        _, p = by_quadrature(table, params, "normal", 100)
        return np.log(likelihoods(table, p, "person" if panel else "case").mean(axis=1)).to_numpy()

    best = optimize.minimize(lambda params: -each(params).sum(), fit.params, tol=1e-3).x
    assert ((fit.params - best).abs() < 0.2 * fit.bse).all()
    steps = np.full(4, 1e-3)
    scores = central_differences(each, best, steps)
    hessian = central_differences(lambda x: central_differences(each, x, steps).sum(1), best, steps)
    influences = np.linalg.solve(hessian, scores)
    np.testing.assert_allclose(fit.bse, np.linalg.norm(influences, axis=1), rtol=0.03)


def small_likelihood(random, correlated=False, wtp=None, draws=6):
    table = ragged(cl.simulate.tastes(12, cases_a_person=3))
    setup = set_up("price + time + comfort", read(table.assign(w=table["person"] % 3), weight="w"))
    tastes = Tastes.checked(setup.design.names, random, correlated, wtp)
    return Simulation(draws).likelihood(simulated.MixedLikelihood, setup.design, setup.data, tastes)


@given(
    random=st.dictionaries(
        st.sampled_from([*VARIABLES, "asc"]), st.sampled_from([*SHAPES, "-lognormal"]), min_size=1
    ),
    wtp=st.sampled_from([None, "price"]),
    seed=st.integers(0, 99),
)
def test_the_derivatives_are_those_of_the_likelihood(random, wtp, seed):
    eligible = [name for name, shape in random.items() if "normal" in shape]
    likelihood = small_likelihood(random, len(eligible) > 1, wtp)
    theta = np.random.default_rng(seed).normal(0, 0.4, len(likelihood.names))
    moved = centred(likelihood.draws, likelihood.panels, likelihood.tastes, theta)
    likelihood, steps = replace(likelihood, draws=moved), np.full(len(theta), 1e-5)
    scores = central_differences(likelihood.log_likelihoods, theta, steps)
    np.testing.assert_allclose(likelihood.scores(theta), scores, atol=1e-5)
    hessian = central_differences(lambda x: likelihood.derivatives(x).gradient, theta, steps)
    np.testing.assert_allclose(likelihood.derivatives(theta).information, -hessian, atol=1e-4)


def test_cutting_a_persons_draws_into_runs_changes_nothing(monkeypatch):
    theta = np.linspace(-0.5, 0.5, 7)
    whole = small_likelihood({"price": "-lognormal", "time": "normal"}, draws=50).evaluated(theta)
    monkeypatch.setattr(simulated, "PIECE_VALUES", 500)
    cut = small_likelihood({"price": "-lognormal", "time": "normal"}, draws=50)
    assert max(length for _, length in cut._pieces) < 25
    for ours, theirs in zip(cut.evaluated(theta), whole, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-8)


def test_memory_does_not_grow_with_the_draws():
    peaks = []
    for draws in (2**14, 2**18):
        likelihood = small_likelihood({"time": "normal"}, draws=draws)
        likelihood.log_likelihoods(np.ones(6))  # which makes the one set of Sobol points
        tracemalloc.start()
        likelihood.derivatives(np.ones(6))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0] < 200e6


def test_halton_draws_are_scipys_in_the_order_of_the_file(data):
    turns = np.array([2, 0, 1])
    z, _ = Draws.of("halton", 9000, 0, turns, 4)(np.arange(3), slice(0, 9000), np.float64)
    points = stats.qmc.Halton(4, scramble=False).random(27_100)[100:].reshape(3, 9000, 4)
    np.testing.assert_allclose(special.ndtr(z), points[turns].mT, atol=1e-12)
    backwards = data.table.assign(person=-data.table["person"], case=-data.table["case"])
    options = {"random": BOTH, "draws": 50, "sequence": "halton"}
    ours, theirs = (cl.mixed(FORMULA, x, **options) for x in (data, read(backwards)))
    assert ours.llf == pytest.approx(theirs.llf, abs=1e-4)


def test_the_truth_is_recovered_whatever_the_order_and_the_units(data, fit):
    assert ((fit.params - data.truth).abs() < 3 * fit.bse).all()
    assert_same_fit(fit, cl.mixed(FORMULA, read(data.table.sample(frac=1, random_state=0)), BOTH))
    rescaled = cl.mixed(FORMULA, data.assign(time=lambda t: 3600 * t["time"] + 1e6), BOTH)
    np.testing.assert_allclose(rescaled.params * [1, 3600, 1, 3600, 1], fit.params, rtol=1e-3)
    truth = data.table.groupby("person")["true_comfort"].first()
    assert fit.individual()["comfort"].corr(truth) > 0.6


def test_the_simulation_error_is_about_the_spread_over_seeds(data):
    fits = [cl.mixed(FORMULA, data, BOTH, draws=16, seed=seed, panel=False) for seed in range(12)]
    exact = cl.mixed(FORMULA, data, BOTH, draws=1024, panel=False)
    actual = np.sqrt(np.mean([(x.params - exact.params) ** 2 for x in fits], axis=0))
    ratios = np.mean([x.simulation_error for x in fits], axis=0) / actual
    assert ((ratios > 0.7) & (ratios < 4)).all()
    assert "take more `draws`" in str(fits[0]) and "take more" not in str(exact)


def test_the_default_takes_draws_until_their_error_is_small():
    data = cl.simulate.tastes(30, cases_a_person=100)
    fit = cl.mixed(FORMULA, data, BOTH, sequence="halton")
    exact = cl.mixed(FORMULA, data, BOTH)
    assert fit.draws > exact.draws
    for each in (fit, exact):
        assert (each.simulation_error < 0.11 * each.bse).all() and each.llf_error < 1
    assert ((fit.params - exact.params).abs() < 0.3 * exact.bse).all()


def test_a_spread_that_collapses_is_said_to(data):
    panels = (cl.simulate.tastes(200, seed) for seed in range(20))
    fits = (cl.mixed(FORMULA, x, BOTH | {"price": "normal"}) for x in panels)
    fit = next(x for x in fits if x.collapsed)
    assert fit.collapsed == ["price"] and fit.params["sd:price"] == 0
    assert "`price` has collapsed to zero" in str(fit)
    lower, upper = fit.conf_int().loc["sd:price"]
    assert lower == 0 < 0.1 < upper
    without = cl.mixed(FORMULA, fit.data, BOTH)
    assert fit.llf == pytest.approx(without.llf, abs=0.2)
    np.testing.assert_allclose(fit.bse.drop("sd:price"), without.bse, rtol=0.03)
    assert np.isfinite(fit.share_intervals()).all(axis=None)


def test_correlation_is_recovered_and_a_perfect_one_is_reported(data):
    # A taste for time of b and for comfort of c is one of b + c and of c, in these variables.
    skewed = data.assign(comfort=lambda t: t["comfort"] - t["time"])
    fit = cl.mixed(FORMULA, skewed, BOTH, correlated=True)
    assert abs(fit.params["corr:time:comfort"] - 1 / np.hypot(0.6, 1)) < 3 * fit.bse.iloc[-1] < 0.3
    assert fit.llf == pytest.approx(cl.mixed(FORMULA, data, BOTH, correlated=True).llf, abs=0.3)
    assert fit.score()["llf"] == pytest.approx(fit.llf, abs=0.2)
    every = BOTH | {"price": "normal"}
    fits = (cl.mixed(FORMULA, cl.simulate.tastes(150, s), every, correlated=True) for s in range(9))
    tied = next(x for x in fits if x.collapsed)
    assert "collapsed" in str(tied) and (tied.bse > 0).all()
    assert np.isfinite(tied.share_intervals()).all(axis=None)
    assert tied.conf_int().filter(like="corr:", axis=0).abs().max(axis=None) <= 1


def test_willingness_to_pay_space_is_the_same_model_if_the_price_is_common(data, fit):
    in_money = cl.mixed(FORMULA, data, BOTH, wtp="price")
    assert in_money.llf == pytest.approx(fit.llf, abs=0.02)
    np.testing.assert_allclose(in_money.wtp("price"), fit.wtp("price"), atol=3e-3)
    np.testing.assert_allclose(
        in_money.params.drop("price"), fit.wtp("price")["estimate"], atol=3e-3
    )
    expected = fit.shares(constants={"r1": -2 * fit.params["price"]})
    np.testing.assert_allclose(in_money.shares(constants={"r1": 2}), expected, atol=1e-4)
    plain = cl.mixed(FORMULA, data, {}, wtp="price")
    np.testing.assert_allclose(plain.wtp("price"), cl.mnl(FORMULA, data).wtp("price"), rtol=5e-3)


def test_values_in_money_with_a_random_price_match_a_simulation(data):
    fit = cl.mixed(
        FORMULA, data, BOTH | {"price": "-lognormal"}, correlated=["price", "time"], draws=16
    )
    fit = replace(fit, params=pd.Series([0.1, -1, 0.5, 0.4, 0.6, 1, 0.5], fit.params.index))
    z = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 10**6).T
    values = (-1 + 0.6 * z[1]) / np.exp(0.1 + 0.4 * z[0])
    found = fit.wtp("price")["estimate"]
    np.testing.assert_allclose(found[["time", "sd:time"]], [values.mean(), values.std()], rtol=5e-3)
    cheaper = data.assign(price=lambda t: t["price"] - 2)
    np.testing.assert_allclose(fit.surplus(cheaper, "price"), 2)


def test_a_price_that_can_be_zero_gives_no_values(fit):
    for method in (fit.wtp, lambda price: fit.surplus(remove=["r1"], price=price)):
        with pytest.raises(cl.ChoiceError, match="has no mean"):
            method("time")


def test_weights_count_as_repeated_people(data):
    table = data.table.assign(w=lambda t: 1 + t["person"] % 2)
    again = table.query("w == 2").assign(person=lambda t: ~t["person"], case=lambda t: ~t["case"])
    options = {"random": BOTH, "cov": "classical"}
    weighted = cl.mixed(FORMULA, read(table, weight="w", weight_kind="frequency"), **options)
    repeated = cl.mixed(FORMULA, read(pd.concat([table, again])), **options)
    np.testing.assert_allclose(weighted.params, repeated.params, atol=5e-3)
    np.testing.assert_allclose(weighted.bse, repeated.bse, rtol=0.01)
    with pytest.raises(cl.ChoiceError, match="one weight"):
        cl.mixed(FORMULA, read(table.assign(w=1 + table["case"] % 2), weight="w"), BOTH)


def test_a_fixed_spread_of_zero_is_the_plain_logit(data):
    fit = cl.mixed(
        FORMULA, data, {"time": "normal"}, fixed={"SD:time": 0, "price": -0.8}, cov="classical"
    )
    plain = cl.mnl(FORMULA, data, fixed={"price": -0.8}, cov="classical")
    np.testing.assert_allclose(fit.params[VARIABLES], plain.params, atol=1e-5)
    np.testing.assert_allclose(fit.bse[VARIABLES], plain.bse, rtol=1e-3)
    assert fit.aic == pytest.approx(plain.aic) and not fit.collapsed
    np.testing.assert_allclose(fit.elasticities("time"), plain.elasticities("time"), atol=1e-4)
    np.testing.assert_allclose(fit.logsums(), plain.logsums(), atol=1e-4)


def test_elasticities_are_those_of_the_shares(data, fit):
    moved = data.assign_for("r2", time=lambda t: 1.0001 * t["time"])
    expected = (fit.shares(moved) / fit.shares() - 1) / 1e-4
    np.testing.assert_allclose(fit.elasticities("time").loc["r2"], expected, rtol=2e-3)
    moved = data.assign_for("r2", time=lambda t: t["time"] + 1e-4)
    expected = (fit.shares(moved) - fit.shares()) / 1e-4
    np.testing.assert_allclose(fit.marginal_effects("time").loc["r2"], expected, rtol=2e-3)


def test_a_catalogue_is_fitted_as_its_places_are():
    table = make_catalogue(400, 4, 300).assign(person=lambda t: t["id"] // 5)
    fits = [
        cl.mixed(
            "price + rating | 0",
            cl.ChoiceData.from_long(table, "id", alt, person="person"),
            {"price": "normal"},
            fixed={"sd:price": 0.5},
        )
        for alt in ("item", "place")
    ]
    assert_same_fit(*fits, rtol=1e-5)
    np.testing.assert_allclose(fits[0].logsums(), fits[1].logsums(), atol=1e-5)


def test_a_saved_fit_gives_the_same_answers(data, fit, tmp_path):
    fit.save(tmp_path)
    loaded, table = cl.load(tmp_path), data.table
    assert str(loaded) == str(fit)
    pd.testing.assert_frame_equal(loaded.predict(table), fit.predict())
    pd.testing.assert_frame_equal(loaded.individual(table), fit.individual())
    pd.testing.assert_frame_equal(loaded.wtp("price"), fit.wtp("price"))


def test_likelihood_ratios_need_one_model_to_contain_the_other(data):
    def fitted(**random):
        return cl.mixed(FORMULA, data, random, cov="classical", draws=64)

    one, both = fitted(time="normal"), fitted(**BOTH)
    assert cl.lr_test(cl.mnl(FORMULA, data, cov="classical"), both)["df"] == 2
    assert cl.lr_test(one, both)["statistic"] == pytest.approx(2 * (both.llf - one.llf))
    with pytest.raises(cl.ChoiceError, match="special case"):
        cl.lr_test(fitted(time="uniform"), both)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"random": {"tiem": "normal"}}, "Did you mean `time`"),
        ({"random": {"time": "gamma"}}, "no distribution `gamma`"),
        ({"random": ["time"]}, "must give each coefficient a distribution"),
        ({"random": {}}, "is empty"),
        ({"random": {"time": "normal", "Time": "uniform"}}, "twice"),
        ({"random": {"time": "normal", "comfort": "uniform"}, "correlated": True}, "two or more"),
        ({"correlated": "yes"}, "True or False"),
        ({"correlated": True, "fixed": {"sd:time": 1}}, "cannot be fixed"),
        ({"fixed": {"sd:time": -1}}, "below zero"),
        ({"fixed": {"sd:price": 1}}, "no coefficient `sd:price`"),
        ({"draws": 0}, "`draws` must be"),
        ({"draws": 10**9}, "`draws` must be"),
        ({"sequence": "random"}, "no sequence"),
        ({"wtp": "cost"}, "no coefficient `cost`"),
        ({"random": {"price": "lognormal"}}, 'use `"-lognormal"`'),
    ],
)
def test_what_cannot_be_fitted_is_refused(data, options, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.mixed(FORMULA, data, **{"random": BOTH} | options)


def test_people_who_go_by_one_variable_alone_have_no_finite_spread(data):
    table = data.table
    liking = table["comfort"] * np.where(table["person"] % 2, 1, -1)
    table = table.assign(chosen=liking == liking.groupby(table["case"]).transform("max"))
    with pytest.raises(cl.IdentificationError, match="spread of `comfort` runs to infinity"):
        cl.mixed(FORMULA, read(table), {"comfort": "normal"})


def test_a_wide_lognormal_scale_gets_errors_that_do_not_hang_on_the_draws():
    random = {"price": "-lognormal", "time": "normal", "change": "normal", "comfort": "normal"}
    formula, tickets = " + ".join(random) + " | 0", cl.datasets.rail_tickets()
    one, other = (
        cl.mixed(formula, tickets, random, wtp="price", draws=1024, seed=s) for s in (1, 2)
    )
    assert "BHHH" in one.errors and "BHHH" in other.errors
    np.testing.assert_allclose(one.bse, other.bse, rtol=0.35)
    assert one.llf == pytest.approx(other.llf, abs=3)


def test_an_absurd_price_acts_as_an_absent_row(data):
    table, random = data.table, {"price": "-lognormal", "time": "normal"}
    barred = ~table["chosen"] & (table.index % 7 == 0)
    absurd = read(table.assign(price=table["price"].mask(barred, 1e7)), missing=[])
    ours, theirs = (cl.mixed(FORMULA, x, random) for x in (absurd, read(table[~barred])))
    np.testing.assert_allclose(ours.params, theirs.params, atol=1e-3)
    np.testing.assert_allclose(ours.bse, theirs.bse, rtol=0.01)
