"""Published figures of mixed, latent class, ranked and constrained logits, from the real data."""

from dataclasses import replace

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.estimation.fitting import set_up
from choicelens.estimation.newton import maximise
from choicelens.logit.mixed.estimation import Simulation
from choicelens.logit.mixed.likelihood import MixedLikelihood
from choicelens.logit.mixed.tastes import Tastes
from choicelens.paths import data_folder
from conftest import assert_digits, assert_table, needs

SUPPLIERS = ["pf", "cl", "loc", "wk", "tod", "seas"]
FORMULA, NORMAL = " + ".join(SUPPLIERS) + " | 0", dict.fromkeys(SUPPLIERS, "normal")


def electricity(rows=None):
    table = pd.read_csv(data_folder() / "Electricity.csv", nrows=rows)
    table.columns = table.columns.str.replace(r"(\d)$", r".\1", regex=True)
    return cl.ChoiceData.from_wide(table, "choice", person="id")


def swissmetro(model, *arguments, **options):
    data = cl.datasets.swissmetro().query("PURPOSE in (1, 3)")
    return model("cost + time", data, *arguments, base="swissmetro", **options)


def assert_estimates(fit, published, llf, units=1):
    assert_table(published, fit.params, units=units)
    assert_digits(fit.llf, llf, units)


@needs("swissmetro.dat")
def test_swissmetro_with_fixed_coefficients():
    fit = swissmetro(cl.mnl, fixed={"cost": -1, "asc:train": 0})
    assert_estimates(fit, {"time": "-1.8213", "asc:car": "0.1935"}, "-5415.079")


@needs("swissmetro.dat")
@pytest.mark.parametrize(
    ("distribution", "published", "llf"),
    [
        (
            "normal",
            {
                "asc:train": -0.402,
                "asc:car": 0.137,
                "cost": -1.2853,
                "time": -2.2596,
                "sd:time": 1.6573,
            },
            -5214.905,
        ),
        ("-lognormal", {"cost": -1.3811, "time": 0.575, "sd:time": 1.2392}, -5231.272),
    ],
)
def test_swissmetro_within_simulation_error_of_biogeme(distribution, published, llf):
    fit = swissmetro(cl.mixed, {"time": distribution}, panel=False)
    assert ((fit.params - pd.Series(published)) / fit.bse).abs().max() < 0.1
    assert fit.llf == pytest.approx(llf, abs=0.5)


@needs("swissmetro.dat")
def test_swissmetro_panel_as_xlogit():
    fit = swissmetro(cl.mixed, {"time": "normal"}, draws=1500, sequence="halton")
    figures = ["-0.5723", "0.2831", "-1.6602", "-3.2290", "3.6485"]
    names = ["asc:train", "asc:car", "cost", "time", "sd:time"]
    assert_estimates(fit, dict(zip(names, figures, strict=True)), "-4359.218")


@needs("swissmetro.dat")
def test_swissmetro_with_a_class_that_ignores_time():
    options = {"vary": "time", "fixed": {"time:class1": 0}, "panel": False, "cov": "robust"}
    fit = swissmetro(cl.latent_class, **options)
    published = {"asc:train": "-0.3976", "asc:car": "0.1246", "cost": "-1.2641"}
    assert_estimates(fit, published | {"time:class2": "-2.7979"}, "-5208.498")
    assert_digits(fit.bse["time:class2"], "0.172")
    assert_table({"class1": "0.2508 0.0217"}, *(fit.class_shares()[x] for x in ("share", "se")))


@needs("Electricity.csv")
def test_electricity_with_halton_draws_and_with_the_default():
    data = electricity()
    fit = cl.mixed(FORMULA, data, NORMAL, draws=600, sequence="halton")
    means = "-0.9972 -0.2197 2.2902 1.6943 -9.6752 -9.6962"
    figures = f"{means} 0.2207 0.4116 1.7840 1.2296 2.2757 1.4862".split()
    assert_estimates(fit, dict(zip(fit.params.index, figures, strict=True)), "-3888.465")
    few = cl.mixed(FORMULA, data, NORMAL, draws=100, sequence="halton")
    assert_digits(few.llf, "-3952.488")
    default, many = (cl.mixed(FORMULA, data, NORMAL, draws=x, seed=x or 0) for x in (None, 2048))
    assert default.llf == pytest.approx(many.llf, abs=1) and default.llf > fit.llf
    assert ((default.params - many.params).abs() < 0.3 * many.bse).all()  # three times the limit
    assert 0.5 < few.llf_error / (many.llf - few.llf) < 2


@needs("Electricity.csv")
def test_electricity_with_correlated_lognormals():
    """So few draws make many tops. Ours is higher, and mlogit's is reached from a start near it."""
    data = electricity().assign(tod=lambda t: -t["tod"], seas=lambda t: -t["seas"])
    random = dict.fromkeys(SUPPLIERS[1:4], "normal") | dict.fromkeys(SUPPLIERS[4:], "lognormal")
    fit = cl.mixed(FORMULA, data, random, correlated=True, draws=100, sequence="halton")
    published = ["-0.9177", "-0.2159", "2.3926", "1.7475", "2.1555", "2.1696"]
    assert fit.llf > -3851.442 > fit.llf - fit.llf_error
    distances = (fit.params[SUPPLIERS] - np.array(published, float)).abs()
    assert (distances < fit.simulation_error[SUPPLIERS]).all()

    design = set_up(FORMULA, data).design
    tastes = Tastes.checked(design.names, random, correlated=True)
    likelihood = Simulation(100, "halton").likelihood(MixedLikelihood, design, data, tastes)
    factor = [0.4, -2.1, 0.64, 0.38, 0.21, 0.62, 0.2, 0, 0.03, -1.2, 0.06, 0, 0.16, 0.14, 0.09]
    start = np.append(np.array(published, float).round(2), factor)
    theta, top = maximise(likelihood, start)
    theirs = replace(fit, params=pd.Series(tastes.params(theta), tastes.names), llf=top.value)
    assert_estimates(theirs, dict(zip(SUPPLIERS, published, strict=True)), "-3851.442")


@needs("Electricity.csv")
def test_electricity_has_a_higher_maximum_than_the_published_two_classes():
    data = electricity(750)
    singles = (cl.latent_class(FORMULA, data, starts=1, seed=seed) for seed in range(20))
    theirs = next(fit for fit in singles if abs(fit.llf + 792.855) < 1e-3)
    assert sorted(theirs.params.filter(like="pf:")) == pytest.approx([-0.8431, -0.4458], rel=1e-3)
    assert sorted(theirs.params.filter(like="tod:")) == pytest.approx([-9.3732, -3.2184], rel=1e-3)
    ours = [cl.latent_class(FORMULA, data, seed=seed) for seed in range(3)]
    x, chosen = np.stack([data.wide(name) for name in SUPPLIERS], axis=-1), data.choices
    for fit in ours:
        odds = np.exp(x @ fit.params.to_numpy()[:-1].reshape(6, 2))
        p = pd.DataFrame(odds[np.arange(750), chosen] / odds.sum(axis=1))
        llf = np.log(p.groupby(data.persons).prod() @ fit.class_shares()["share"].to_numpy()).sum()
        assert llf == pytest.approx(ours[0].llf) and llf > theirs.llf + 1


@needs("HC.csv")
def test_heating_and_cooling_with_one_lambda():
    nests = {"cooling": ["gcc", "ecc", "erc", "hpc"], "other": ["gc", "ec", "er"]}
    cools = "I(" + " + ".join(f"1 * (alt == '{alt}')" for alt in nests["cooling"]) + ")"
    formula = (
        f"ich + och + {cools} + {cools}:(icca + occa + income) + only(income, 'erc', 'er') | 0"
    )
    data = cl.ChoiceData.from_wide(data_folder() / "HC.csv", "depvar")
    fit = cl.nested(formula, data, nests, shared=True)
    assert_estimates(fit, {"ich": "-0.005549", "och": "-0.008579"}, "-178.1247")
    assert fit.params["lambda:shared"] == pytest.approx(0.585922, abs=1e-4)


@needs("ModeCanada.csv")
def test_the_surplus_of_a_quicker_train():
    table = pd.read_csv(data_folder() / "ModeCanada.csv").query("noalt == 4")
    data = cl.ChoiceData.from_long(table, "case", "alt", "choice").without("bus")
    fit = cl.mnl("cost + freq | income | I(ivt + ovt)", data)
    assert_digits(fit.llf, "-1951.344")
    quicker = data.assign_for("train", ivt=lambda t: 0.8 * t["ivt"], ovt=lambda t: 0.8 * t["ovt"])
    assert_digits(fit.surplus(quicker, price="cost").mean(), "4.6971", 1)


@needs("Game2.csv")
def test_rankings_of_game_platforms():
    data = cl.ChoiceData.from_long(data_folder() / "Game2.csv", "chid", "platform", rank="ch")
    fit = cl.mnl("own | hours + age", data, base="PC")
    assert_table({"own": "0.96337 0.19040"}, fit.params, fit.bse, units=1)
    assert_digits(fit.llf, "-516.552")


@needs("photos/books")
def test_books():
    fit = cl.mnl("price + position", cl.datasets.books())
    assert_estimates(fit, {"price": "-0.01165", "position": "-0.09008"}, "-20488.37")


@needs("photos/books")
def test_the_books_mixed_logits_lie_within_the_error_of_their_hundred_draws():
    """The authors' features are not at hand, so the components of the pixels stand in."""
    data = cl.datasets.books()
    images, shown = data.picture_files()
    pixels = np.asarray(images.decoded, float)[shown[0, 0]].reshape(10, -1)
    components = np.linalg.svd(pixels - pixels.mean(axis=0), full_matrices=False).U[:, :5]
    covers = pd.DataFrame(components * 10**0.5, data.alts).add_prefix("cover")
    data = data.assign(**{name: data.table["title"].map(covers[name]) for name in covers})
    formula, random = " + ".join(["price", "position", *covers]), dict.fromkeys(covers, "normal")
    options = {"fixed": dict.fromkeys(covers, 0), "draws": 100, "sequence": "halton"}
    fit = cl.mixed(formula, data, random, **options)
    assert fit.llf > -20488.37
    assert fit.llf == pytest.approx(-20481.2, abs=2 * fit.llf_error) and fit.llf_error < 10
