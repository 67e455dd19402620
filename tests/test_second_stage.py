"""The second stage alone, on simulated worlds whose r and m are known."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.orthogonal import ridge
from choicelens.orthogonal.allowance import Moments, assumed_bias, equal_selection_bias
from choicelens.orthogonal.components import BANDWIDTH, DECAY, Components
from choicelens.orthogonal.feature_reader import FeatureReader, working_response
from choicelens.orthogonal.leakage import Leak
from choicelens.orthogonal.second_stage import second_stage
from choicelens.orthogonal.showings import Showings
from choicelens.orthogonal.study import Reading, Study
from choicelens.orthogonal.table_features import TableFeatures
from choicelens.orthogonal.variation import variation
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_expit, logsumexp
from scipy.stats import multivariate_normal
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import Ridge

TRUTH = np.array([-1.0, 0.5])


def study_of(columns, utility, units=None, formula="price + rating", **roles):
    cases, alts = utility.shape
    table = pd.DataFrame(
        {name: np.broadcast_to(x, (cases, alts)).ravel() for name, x in columns.items()}
    )
    table = table.assign(id=np.arange(cases).repeat(alts), mode=[*"abcde"[:alts]] * cases)
    table["chosen"] = (utility == utility.max(axis=1, keepdims=True)).ravel()
    data = cl.ChoiceData.from_long(table, **roles)
    showings = None if units is None else showings_of(units)
    return replace(Study.of(formula, data, pictures=False), showings=showings)


def showings_of(units):
    distinct, codes = np.unique(units, return_inverse=True)
    return Showings(codes.reshape(units.shape), np.arange(len(distinct)))


def world(
    seed,
    design,
    *,
    visible=1.0,
    markup=0.7,
    spread=0.7,
    cases=1500,
    pictures=300,
    repeats=1,
    **roles,
):
    """The reading is exact for the `visible` share of the quality, and blind to the rest."""
    rng, shape = np.random.default_rng(seed), (cases, 3)
    units = rng.integers(pictures, size=shape)
    if design == "once":
        units, pictures = np.arange(3 * cases).reshape(shape), 3 * cases
    seen, missed, noise, rating = rng.normal(size=(4, pictures))[:, units]
    if design == "within":
        noise, rating = rng.normal(size=(2, *shape))
    seen = seen * visible**0.5
    quality = seen + missed * (1 - visible) ** 0.5
    price = markup * quality + spread * noise
    utility = -price + 0.5 * rating + quality + rng.gumbel(size=shape)
    met = np.arange(cases) // repeats  # a person answers the same question again, in the same way
    columns = {"price": price[met], "rating": rating[met], "quality": quality[met]}
    columns |= {"person": met[:, None], "w": rng.lognormal(0, 0.7, (cases, 1))}
    study = study_of(columns, utility[met], units[met], **roles)
    reading = Reading(seen[met], np.dstack([markup * seen[met], 0 * seen]))
    return SimpleNamespace(study=study, reading=reading, rng=rng)


def errors_of(estimate):
    return np.sqrt(estimate.covariance.matrix.diagonal())


def replicated(count, **options):
    worlds = (world(seed, **options) for seed in range(count))
    estimates = [second_stage(each.study, [each.reading]) for each in worlds]
    return (
        np.array([estimate.beta for estimate in estimates]),
        np.array([*map(errors_of, estimates)]),
        np.array([estimate.findings.allowance for estimate in estimates]),
    )


def test_it_runs_without_torch():
    modules = "choicelens.orthogonal.second_stage, choicelens.orthogonal.feature_reader"
    code = f"import sys, {modules}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_with_the_true_r_it_is_the_oracles_logit():
    known = world(0, "once")
    estimate = second_stage(known.study, [known.reading])
    oracle = cl.mnl("price + rating + quality", known.study.data)
    np.testing.assert_allclose(estimate.beta, oracle.params[["price", "rating"]], atol=1e-3)
    np.testing.assert_allclose(errors_of(estimate), oracle.bse[["price", "rating"]], rtol=1e-3)
    assert estimate.llf == pytest.approx(oracle.llf, abs=0.01)


def test_one_right_output_among_several_readers_is_enough():
    known = world(1, "once", cases=6000)
    r, m = known.reading.r, known.reading.m
    blind = Reading(known.rng.normal(size=r.shape), known.rng.normal(size=m.shape))
    alone = second_stage(known.study, [blind])
    assert alone.beta[0] > -0.4
    for other in (Reading(r, blind.m[::-1]), Reading(blind.r[::-1], m, np.arange(6000) % 2)):
        estimate = second_stage(known.study, [blind, other])
        assert (abs(estimate.beta - TRUTH) < 3 * errors_of(estimate)).all()


@pytest.mark.parametrize(
    "options",
    [
        {"design": "once"},
        {"design": "within", "visible": 0.3},
        {"design": "within", "visible": 0.0, "markup": 0},
        {"design": "within", "visible": 0.3, "weight": "w"},
        {"design": "catalogue", "visible": 0.5, "markup": 0},
        {"design": "catalogue", "visible": 0.5, "markup": 0, "repeats": 2, "person": "person"},
    ],
    ids=str,
)
def test_standard_errors_are_neither_too_small_nor_too_large(options):
    betas, errors, _ = replicated(100, **options)
    scores = (betas - TRUTH) / errors
    assert (abs(scores.mean(axis=0)) < 0.4).all()
    # The spread of 100 scores is known to 7%, and that of both coefficients' to about 5%.
    assert 0.85 < scores.std() < 1.15


def test_the_random_effect_agrees_with_quadrature():
    """One alternative has the picture, so the exact likelihood is a product of 1-D integrals."""
    rng, pictures, each = np.random.default_rng(0), 400, 10
    x = rng.normal(size=(pictures, each))
    x -= x.mean(axis=1, keepdims=True)
    gap = x + rng.normal(0, 1, (pictures, 1)) + rng.logistic(size=x.shape)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)

    def loss(theta):
        utilities = (theta[0] + theta[1] * x)[..., None] + theta[2] * nodes
        return -logsumexp(log_expit(np.sign(gap)[..., None] * utilities).sum(1), 1, weights).sum()

    _, slope, spread = minimize(loss, [0, 1, 1]).x
    units = np.column_stack([np.arange(pictures).repeat(each), np.full(x.size, pictures)])
    pair = np.array([1, 0])
    study = study_of({"x": x.reshape(-1, 1) * pair}, gap.reshape(-1, 1) * pair, units, "x")
    estimate = second_stage(study, [])
    assert estimate.beta[0] == pytest.approx(slope, abs=0.015)
    assert estimate.findings.missed == pytest.approx(spread, abs=0.05)
    assert estimate.findings.plain[0] < slope - 0.1  # what is corrected is no trifle


@pytest.mark.parametrize(
    ("design", "visible", "markup"),
    [
        ("catalogue", 0.9, 0.7),
        ("catalogue", 0.4, 0.7),
        ("catalogue", 0.6, -0.7),
        ("once", 0.7, 0.7),
    ],
)
def test_the_allowance_covers_what_the_errors_do_not(design, visible, markup):
    options = {"visible": visible, "markup": markup, "cases": 4000, "pictures": 600}
    betas, errors, allowances = replicated(10, design=design, **options)
    bias, allowance = betas[:, 0] + 1, allowances[:, 0]
    assert abs(bias.mean()) > 2 * errors[:, 0].mean()
    assert (np.sign(allowance) == -np.sign(markup)).all() and (abs(allowance) > abs(bias)).all()
    assert abs(allowance.mean()) < 5 * abs(bias.mean())
    assert (allowances[:, 1] == 0).all()


@pytest.mark.parametrize(("design", "markup"), [("within", 0.7), ("catalogue", 0), ("once", 0)])
def test_there_is_no_allowance_within_pictures_or_for_a_randomised_price(design, markup):
    allowances = replicated(10, design=design, visible=0.6, markup=markup)[2]
    # A link passes for real about once in 300 times, and its allowance is then small.
    assert np.count_nonzero(allowances) <= (design != "within") and abs(allowances).max() < 0.1


def test_pictures_that_predict_a_variable_and_have_no_utility_need_no_allowance():
    extended = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        units = rng.integers(300, size=(1500, 3))
        seen, rest, idle = rng.normal(size=(3, 300))[:, units]
        utility = rng.gumbel(size=units.shape) - seen - rest
        study = study_of({"price": seen + rest}, utility, units, "price")
        extended += second_stage(study, [Reading(idle, seen[..., None])]).findings.allowance.any()
    assert extended <= 3  # one in twenty passes for real


@given(st.floats(0.05, 0.95), st.floats(0.2, 2), st.floats(0.2, 2), st.sampled_from([-1, 1]))
def test_the_bounds_against_the_exact_bias_of_a_linear_world(visible, markup, noise, sign):
    hidden, markup = 1 - visible, sign * markup
    left = markup**2 * hidden + noise**2
    bias = markup * hidden / left
    seen = 1 - bias * markup  # the biased coefficient takes over this much of the seen utility
    moments = Moments(seen**2 * visible, markup**2 * visible, left, markup * seen * visible)
    assert equal_selection_bias(moments, hidden * noise**2 / left) == pytest.approx(bias)
    assumptions_hold = hidden <= visible and markup**2 * hidden <= 0.4 * left
    assert (assumed_bias(moments) / bias > 1 - 1e-9) == assumptions_hold


def test_the_design_is_told_variable_by_variable():
    rng = np.random.default_rng(0)
    units = rng.integers(200, size=(1000, 3))
    fixed, fee = rng.normal(size=(2, 200))[:, units]
    changing, other, season = *rng.normal(size=(2, 1000, 3)), rng.normal(size=(1000, 1))

    def designs(*variables, units=units):
        return variation(np.dstack(variables), showings_of(units)).designs

    within, catalogue = "within pictures", "catalogue"
    assert designs(fixed, fee + changing) == [catalogue, within]
    assert designs(fixed + season, fee + np.arange(3)) == [catalogue] * 2  # these cancel out
    assert designs(fixed + season + changing, fee + 0.01 * other) == [within, catalogue]
    assert designs(changing, changing + fee, other) == [catalogue, catalogue, within]
    assert designs(changing, units=np.arange(3000).reshape(-1, 3) % 2990) == ["shown once"]


def test_few_pictures_identify_only_what_changes_between_showings():
    for design, withheld in {"catalogue": True, "within": False}.items():
        known = world(0, design, pictures=20)
        assert (second_stage(known.study, [known.reading]).findings.withheld == withheld).all()


@pytest.mark.parametrize(
    ("spread", "verdict", "words"),
    [
        (1.2, "identified", "% of the variance of `price`"),
        (0.4, "weakly identified", "Weakly identified: `price`"),
        (0.23, "not identified", "too weakly to report"),
        (0.05, "not identified", "nothing is left"),
    ],
)
def test_weak_identification_is_told_from_none(spread, verdict, words):
    known = world(0, "once", spread=spread)
    findings = second_stage(known.study, [known.reading]).findings
    assert findings.verdicts.tolist() == [verdict, "identified"]
    assert words in " ".join(findings.notes(pd.Index(["price", "rating"]), "images", ""))


@given(st.integers(0, 99))
def test_the_ridge_is_scikit_learns_on_differences(seed):
    rng = np.random.default_rng(seed)
    units, features = rng.integers(30, size=(80, 2)), rng.normal(size=(30, 5))
    target, showings = rng.normal(size=(80, 2, 1)), Showings(units, np.arange(30))
    system = ridge.equations(showings, features, target, np.full((80, 2), 2.0))
    known = Ridge(alpha=4).fit(np.diff(features[units], axis=1)[:, 0], np.diff(target[..., 0]))
    np.testing.assert_allclose(ridge.coefficients(system, 0, np.full(5, 0.5)), known.coef_.ravel())


def test_the_evidence_is_a_normal_density_ratio_and_drops_an_idle_block():
    rng = np.random.default_rng(0)
    features, blocks = rng.normal(size=(200, 20)), np.arange(20) // 10
    y = features[:, :10] @ rng.normal(0, 0.5, 10) + rng.normal(size=200)
    system = ridge.Equations(features.T @ features, features.T @ y[:, None], np.array([y @ y]))
    prior = ridge.learn_prior(system, 0, blocks)
    covariance = np.eye(200) + features * prior.scales**2 @ features.T
    with_features, without = (
        multivariate_normal.logpdf(y, cov=c) for c in (covariance, np.eye(200))
    )
    assert prior.evidence == pytest.approx(with_features - without)
    assert 0.3 < prior.scales[0] < 0.7 and prior.scales[-1] < 0.06


def test_the_working_response_is_the_logits_residual_over_its_probability():
    study = world(0, "once", cases=300).study
    p = cl.mnl("price + rating", study.data).predict().to_numpy()
    response, weights = working_response(study, [])
    np.testing.assert_allclose(weights, p, rtol=1e-3)
    np.testing.assert_allclose(response, (study.picked - p) / p, rtol=1e-3)


def test_held_out_pictures_are_predicted_no_better_than_the_truth_allows():
    """Quality makes half of the price's variance, and 150 features show it through noise."""
    known = world(0, "catalogue", pictures=200)
    showings = known.study.showings
    quality = showings.totals(known.reading.r) / showings.counts
    features = quality[:, None] + known.rng.normal(0, 4, (200, 150))
    price, rating = FeatureReader(known.study, showings, [features], 0).held_out_shares()
    assert 0.15 < price < 0.5 and rating == pytest.approx(0, abs=1e-9)


def test_a_persons_rows_share_a_fold():
    folds = Showings.of_rows(np.ones((60, 2), bool), np.arange(60) // 3).folds(5, 0).reshape(20, 6)
    assert (folds == folds[:, :1]).all() and np.bincount(folds[:, 0]).tolist() == [4] * 5


def test_the_worst_combination_is_the_one_that_lost_its_information():
    total = 16 * np.eye(2)
    lost = np.outer([1, -0.5], [1, -0.5]) / 1.25  # the projection on that combination
    leak = Leak(total, residual=total - 12 * lost, used=np.eye(2))
    revealed, weights = leak.worst()
    np.testing.assert_allclose([revealed, *weights], [0.75, 1, -0.5])
    np.testing.assert_allclose(leak.widening(), 4)


def test_the_components_are_scikit_learns_kernel_pca():
    embeddings = np.random.default_rng(0).normal(size=(60, 4)) * [1, 10, 100, 1000]
    points = (embeddings - embeddings.mean(axis=0)) / embeddings.std(axis=0) / 4**0.5
    pca = KernelPCA(3, kernel="rbf", gamma=1 / BANDWIDTH)
    expected = pca.fit_transform(points) * pca.eigenvalues_ ** ((DECAY - 1) / 2)
    found = Components.learn(embeddings, 3)(embeddings)
    np.testing.assert_allclose(abs(found), abs(expected), atol=1e-4)


def test_a_catalogues_allowance_stops_at_a_correlation_of_nine_tenths():
    known = world(0, "catalogue", visible=0.2, spread=0.4, cases=4000, pictures=600)
    findings = second_stage(known.study, [known.reading]).findings
    unpredicted = np.sqrt(0.7**2 * 0.8 + 0.4**2)
    limit = 0.9 / np.sqrt(1 - 0.9**2) * findings.missed / unpredicted
    assert limit < -findings.allowance[0] < 1.3 * limit  # it takes `missed` at its upper limit


def test_a_monotone_reader_is_dropped_and_not_reversed():
    known = world(0, "once", cases=500)
    backwards = Reading(-known.reading.r, 0 * known.reading.m, further=known.reading.m[::-1, :, :1])
    free, held = (second_stage(known.study, [backwards], monotone=x) for x in (False, True))
    assert free.mixes[0][0, 0] < -0.5 and held.mixes[0][0, 0] == 0


def test_the_pair_of_columns_whose_product_predicts_a_variable_gets_features():
    views = np.random.default_rng(0).normal(size=(300, 2, 4))
    x, available = views[..., [1]] * views[..., [3]], np.ones((300, 2), bool)
    assert TableFeatures.learn(views, [[0], [1], [2], [3]], x, available).pairs == [[1, 3]]


def test_a_misshapen_reading_is_refused():
    study = Study.of("price + quality", cl.simulate.confounded(50), pictures=False)
    r, m = np.zeros((50, 2)), np.zeros((50, 2, 2))
    for reading in (Reading(r.T, m), Reading(r, m[..., 0])):
        with pytest.raises(cl.ChoiceError, match=r"\(50, 2\), and `m` \(50, 2, 2\)"):
            second_stage(study, [reading])
    with pytest.raises(cl.ChoiceError, match="must be finite"):
        second_stage(study, [Reading(r * np.nan, m)])
