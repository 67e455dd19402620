import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

ALTS = list("abcde")
NESTS = {"ab": ["a", "b"], "cd": ["c", "d"]}


def probabilities(x, offered, beta, lambdas):
    """The textbook formula, with no care for overflow."""
    groups = [([0, 1], lambdas[0]), ([2, 3], lambdas[1]), ([4], 1.0)]
    p = np.zeros(x.shape)
    for members, lam in groups:
        terms = np.exp(beta * x[:, members] / lam) * offered[:, members]
        p[:, members] = terms * np.maximum(terms.sum(axis=1, keepdims=True), 1e-200) ** (lam - 1)
    return p / p.sum(axis=1, keepdims=True)


def simulate(n, seed, lambdas):
    rng = np.random.default_rng(seed)
    x, offered = rng.normal(size=(n, 5)), (rng.random((n, 5)) < 0.75) | (np.arange(5) == 4)
    picks = rng.multinomial(1, probabilities(x, offered, -1, lambdas))
    columns = {
        "id": np.arange(n).repeat(5),
        "mode": ALTS * n,
        "x": x.ravel(),
        "chosen": picks.ravel(),
    }
    return x, offered, cl.ChoiceData.from_long(pd.DataFrame(columns)[offered.ravel()])


def test_matches_a_numerical_fit_of_the_textbook_formula(tmp_path):
    x, offered, data = simulate(3000, 0, [0.4, 0.7])

    def each(theta):
        return np.log(probabilities(x, offered, theta[0], theta[1:])[np.arange(3000), data.choices])

    best = optimize.minimize(lambda t: -each(t).mean(), [-1, 0.5, 0.5], jac="3-point", tol=1e-9).x
    bread, scores = (
        np.linalg.inv(-approx_hess(best, lambda t: each(t).sum())),
        approx_fprime(best, each),
    )
    fit = cl.nested("x | 0", data, NESTS)
    assert fit.params.index.tolist() == ["x", "lambda:ab", "lambda:cd"]
    np.testing.assert_allclose(fit.params, best, 1e-5)
    np.testing.assert_allclose(fit.covariance, bread, 1e-3)
    robust = cl.nested("x | 0", data, NESTS, cov="robust")
    np.testing.assert_allclose(robust.covariance, bread @ scores.T @ scores @ bread, 1e-3)
    assert (abs(fit.params - [-1, 0.4, 0.7]) < 3 * fit.bse).all()
    fit.save(tmp_path)
    expected = probabilities(x, offered, best[0], best[1:])
    np.testing.assert_allclose(cl.load(tmp_path).predict(data), expected, atol=1e-5)


def test_a_new_alternative_joins_the_nest_of_its_like():
    fit = cl.nested("x | 0", simulate(3000, 1, [0.4, 0.7])[2], NESTS)
    new = pd.DataFrame({"id": 0, "mode": ["a", "e", "new"], "x": 0.0})
    assert fit.shares(new)["e"] == pytest.approx(1 / 3)
    expected = special.expit(-fit.params["lambda:ab"] * np.log(2))
    assert fit.shares(new, like={"new": "a"})["e"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("nests", "message"),
    [
        ({"n": ["a", "b"], "m": ["b", "c"]}, "`b` is listed twice"),
        ({"n": ["a", "z"]}, "no alternative `z`"),
        ({"n": ["a"]}, "No nest has two"),
        ({"all": ALTS}, "`lambda:all` is not identified"),
    ],
)
def test_faulty_nests(nests, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.nested("x", simulate(500, 0, [0.5, 0.5])[2], nests)


def test_a_lambda_that_runs_to_zero_is_an_error():
    with pytest.raises(cl.ConvergenceError, match="`ab`"):
        cl.nested("x | 0", simulate(60, 0, [0.01, 1])[2], NESTS)


@pytest.mark.parametrize("left_out", ["a", "c"])  # the base, and another
def test_hausman_mcfadden_has_its_size_and_power(left_out):
    def pvalue(seed, lam, n):
        fit = cl.mnl("x", simulate(n, seed, [lam, lam])[2])
        return cl.hausman_mcfadden(fit, without=left_out)["pvalue"]

    rejected = sum(pvalue(seed, 1.0, 1500) < 0.1 for seed in range(100))
    assert stats.binomtest(rejected, 100, 0.1).pvalue > 0.01
    assert sum(pvalue(seed, 0.3, 6000) < 0.1 for seed in range(10)) >= 8
