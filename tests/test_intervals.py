"""Default intervals cover the truth where few persons, or a few large weights, carry the data."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from scipy import stats

TRUTH = pd.Series({"asc:b": 0.3, "x": -1.0, "z": 0.5})


def simulated(seed, persons, each, sigma=0.0):
    rng, n = np.random.default_rng(seed), persons * each
    x, z = rng.normal(size=(2, n, 2))
    utility = TRUTH["x"] * x + TRUTH["z"] * z + [0, TRUTH["asc:b"]] + rng.gumbel(size=(n, 2))
    columns = {"x.a": x[:, 0], "x.b": x[:, 1], "z.a": z[:, 0], "z.b": z[:, 1]}
    return pd.DataFrame(columns).assign(
        mode=np.array(["a", "b"])[utility.argmax(axis=1)],
        person=np.arange(n) // each,
        w=rng.lognormal(0, sigma, n),
    )


def coverage(replications, persons, each, sigma=0.0, **options):
    """The share of 95% intervals that cover: of each coefficient, and of a ratio."""
    hits = []
    for seed in range(replications):
        data = cl.ChoiceData.from_wide(simulated(seed, persons, each, sigma), **options)
        fit = cl.mnl("x + z", data)
        ends = pd.concat([fit.conf_int(), fit.ratio("z", "x").to_frame().T])
        hits.append(pd.Series([*TRUTH, -0.5], ends.index).between(ends["lower"], ends["upper"]))
    return pd.DataFrame(hits).mean()


@pytest.mark.parametrize("persons", [2, 5, 10])
def test_few_persons(persons):
    covered = coverage(400, persons, 500 // persons, person="person")
    assert covered.between(0.93, 0.99).all(), covered


@pytest.mark.parametrize("sigma", [2, 3])
def test_lognormal_weights(sigma):
    covered = coverage(400, 1000, 1, sigma, weight="w")
    assert covered.between(0.93, 0.995).all(), covered


def test_the_summary_and_the_saved_fit_keep_what_the_intervals_rest_on(tmp_path):
    table = simulated(0, 5, 100, sigma=1)
    fit = cl.mnl("x + z", cl.ChoiceData.from_wide(table, person="person", weight="w"))
    kish = table["w"].sum() ** 2 / (table["w"] ** 2).sum()
    assert "5 persons" in str(fit) and f"effective sample size is {kish:.0f}" in str(fit)
    assert fit.freedom.between(1, 4).all()
    reach = stats.t.ppf(0.975, fit.freedom) * fit.bse
    np.testing.assert_allclose(fit.conf_int()["upper"], fit.params + reach)
    np.testing.assert_allclose(fit.pvalues, 2 * stats.t.sf(fit.tvalues.abs(), fit.freedom))
    shares = fit.share_intervals()
    assert (shares["upper"] - shares["share"] > 2.77 * shares["se"]).all()
    fit.save(tmp_path)
    assert str(cl.load(tmp_path)) == str(fit)


def test_a_trait_of_two_persons_among_many_has_few_degrees_of_freedom():
    table = simulated(0, 200, 40)
    data = cl.ChoiceData.from_wide(table.assign(rare=table["person"] < 2), person="person")
    freedom = cl.mnl("x + z | rare", data).freedom
    assert freedom["rare:b"] < 2 and freedom["x"] == 199


def test_the_learning_mnl_gets_the_same_care():
    data = cl.ChoiceData.from_wide(simulated(0, 5, 200), person="person")
    fit = cl.lmnl("x", data, learn="z", method="joint", epochs=1, progress=False)
    assert fit.freedom["x"] <= 4 and fit.refitted.freedom["x"] <= 4
