import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import torch
from choicelens.monotone import LatticeNetwork, PointwiseLoss
from choicelens.monotone.layers import Lattices
from conftest import needs
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator
from sklearn.metrics import roc_auc_score

WAYS = {"up": 1, "down": -1}


def plane(x):
    return x @ torch.tensor([3.0, -2.0, -7.0])


@pytest.mark.parametrize(
    ("monotone", "options", "penalty"),
    [
        ({0: 1, 1: 1}, {}, 2),
        ({0: 1, 1: 1}, {"hinge": "summed"}, 0),  # the first slope hides the second
        ({0: -1, 1: 1}, {"hinge": "summed"}, 5),
        ({0: 1, 1: -1}, {}, 0),
        ({0: 1, 1: -1}, {"margin": 2.5}, 0.5),
    ],
)
def test_the_penalty_of_a_plane(monotone, options, penalty):
    x = torch.rand(10, 3)
    loss = PointwiseLoss(monotone, 4, **options)(plane, x, plane(x))
    assert loss.item() == pytest.approx(4 * penalty)


def test_only_drawn_points_find_a_dip_between_the_data():
    torch.manual_seed(0)
    x = torch.tensor([[0.0], [1.0]]).repeat(50, 1)

    def dip(x):
        return (2 * torch.pi * x).sin()

    assert PointwiseLoss({0: 1}, drawn=0)(dip, x, dip(x)) == 0
    assert PointwiseLoss({0: 1})(dip, x, dip(x)) > 0.2


def test_classification_reads_logits():
    loss = PointwiseLoss({0: 1}, task="classification")
    assert loss(lambda x: x, torch.zeros(4, 1), torch.ones(4)).item() == pytest.approx(np.log(2))


def test_a_lattice_is_scipys_multilinear_interpolation():
    torch.manual_seed(0)
    lattices, x = Lattices(torch.tensor([[True, False, True]])), torch.rand(20, 1, 3)
    torch.nn.init.normal_(lattices.raw)
    corners = lattices.values().detach().view(2, 2, 2).numpy()
    known = RegularGridInterpolator([[0, 1]] * 3, corners)(x[:, 0].numpy())
    np.testing.assert_allclose(lattices(x).detach()[:, 0], known, atol=1e-6)


@given(st.integers(0, 999), st.lists(st.sampled_from([-1, 0, 1]), min_size=1, max_size=5))
def test_a_lattice_network_is_monotone_whatever_its_weights(seed, ways):
    torch.manual_seed(seed)
    network = LatticeNetwork(len(ways), {i: way for i, way in enumerate(ways) if way}).double()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    x = torch.rand(300, len(ways)).double() * 1.4 - 0.2
    change = network(x + torch.rand_like(x) * torch.tensor(ways) / 3) - network(x)
    assert change.min() > -1e-12


def test_the_measure_finds_a_known_dip():
    table = pd.DataFrame({"x": np.linspace(0, 1, 40), "bent": [0, 0, 0, 1] * 10})
    found = cl.monotone.monotonicity(lambda t: t["x"] * (1 - t["bent"] * t["x"]), table, {"x": 1})
    assert found.loc["x"].tolist() == pytest.approx([0.75, 0.25], abs=1e-3)
    lines = cl.monotone.curves(lambda t: t["x"] * t["bent"], table, "x", [0, 0.3, 1])
    assert cl.monotone.shape(lines).tolist() == pytest.approx([0, 0.75])


@pytest.fixture(scope="module")
def tempting():
    """Simulated. Both features turn the wrong way near their ends."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((1500, 2)), columns=[*WAYS])
    table["kind"] = rng.choice(["a", "b"], 1500)
    mean = np.sin(2.2 * table["up"]) - np.sin(2.2 * table["down"]) + (table["kind"] == "a")
    return table.assign(y=1000 + mean + rng.normal(0, 0.1, 1500))


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [({"weight": 0}, 0, 0.2), ({}, 0.99, 1), ({"model": "lattice"}, 1, 1)],
)
def test_fits_are_accurate_and_as_monotone_as_promised(tempting, options, least, most):
    fit, test = cl.monotone.fit(tempting[:1000], "y", WAYS, **options), tempting[1000:]
    assert cl.monotone.monotonicity(fit.predict, test, WAYS)["share"].between(least, most).all()
    assert (fit.predict(test) - test["y"]).pow(2).mean() ** 0.5 < 0.14


@pytest.mark.parametrize(
    ("change", "monotone", "options", "message"),
    [
        ({}, {"upp": 1}, {}, "Did you mean `up`"),
        ({}, {"kind": 1}, {}, "no numeric feature `kind`"),
        ({}, {"up": 2}, {}, "direction of `up` is 2"),
        ({}, ["up"], {}, "its direction"),
        ({"down": np.nan}, WAYS, {}, "`down` is missing"),
        ({"y": "yes"}, WAYS, {}, "must be numbers"),
        ({}, WAYS, {"weight": -1}, "zero or more"),
        ({}, WAYS, {"model": "lattice", "weight": 1}, "no penalty"),
        ({}, WAYS, {"weight": 0, "hinge": "summed"}, "no penalty. Omit `hinge`"),
        ({}, {}, {"weight": 5}, "no penalty"),
        ({"up": "a", "down": "b"}, {}, {"pieces": 3}, "Omit `pieces`"),
        ({}, WAYS, {"marign": 1}, "Did you mean `margin`"),
        ({}, WAYS, {"weight": "high"}, "`weight` must be a number"),
        ({}, WAYS, {"seed": 0.5}, "`seed` must be a whole number"),
    ],
)
def test_bad_input_is_named(tempting, change, monotone, options, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.monotone.fit(tempting.assign(**change), "y", monotone, **options)


@pytest.fixture(scope="module")
def coded(tempting):
    """A table with categories of two types, the second sometimes blank, and its fit."""
    table = tempting[:300].assign(zone=pd.Categorical(np.arange(300) % 3 + 1))
    table["kind"] = table["kind"].map({"a": "Bus", "b": "car"}).mask(table.index % 10 == 0)
    table["y"] += table["zone"].astype(int)
    return table, cl.monotone.fit(table, "y", WAYS, weight=0)


def respelled(labels):
    """Every third label in capitals and padded."""
    return labels.mask(labels.index % 3 == 1, labels.str.upper() + " ").fillna("")


@pytest.mark.parametrize(
    "change",
    [
        {"zone": lambda t: t["zone"].astype(int)},
        {"zone": lambda t: t["zone"].astype(float)},
        {"zone": lambda t: t["zone"].astype(str)},
        {"zone": lambda t: t["zone"].astype(object).mask(t.index < 99, t["zone"].astype(str))},
        {"kind": lambda t: respelled(t["kind"])},
        {"up": lambda t: t["up"].astype(str)},
    ],
)
def test_a_prediction_does_not_depend_on_type_or_spelling(coded, change):
    table, fit = coded
    np.testing.assert_allclose(fit.predict(table.assign(**change)), fit.predict(table), rtol=1e-9)


def test_a_fit_does_not_depend_on_type_or_spelling(coded):
    table, fit = coded
    untidy = table.assign(kind=respelled(table["kind"]), up=table["up"].astype(object))
    other = cl.monotone.fit(untidy, "y", WAYS, weight=0)
    np.testing.assert_array_equal(other.predict(table), fit.predict(table))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"kind": "tram"}, "`kind` holds `tram`"), ({"zone": np.nan}, "`zone` is blank in 300 rows")],
)
def test_a_category_that_the_fit_never_saw_is_refused(coded, change, message):
    table, fit = coded
    with pytest.raises(cl.ChoiceError, match=message):
        fit.predict(table.assign(**change))


WAITS = pd.to_timedelta(np.arange(300) % 7, "min")
DAYS = pd.date_range("2020-01-01", periods=300)


@pytest.mark.parametrize("name", ["down", "y"])
@pytest.mark.parametrize(
    "times", [WAITS, WAITS.astype(object), pd.Categorical(WAITS), DAYS, DAYS.date, DAYS.to_period()]
)
def test_dates_and_durations_are_refused(coded, name, times):
    table, fit = coded
    with pytest.raises(cl.ChoiceError, match=f"`{name}` holds dates or durations"):
        cl.monotone.fit(table.assign(**{name: times}), "y", {"up": 1})
    with pytest.raises(cl.ChoiceError, match="`up` holds dates or durations"):
        fit.predict(table.assign(up=times))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PointwiseLoss({"price": 1}), "`monotone column` must be a whole number"),
        (lambda: PointwiseLoss({3: 1})(plane, torch.rand(5, 3), torch.rand(5)), "column 3"),
        (lambda: LatticeNetwork(3, {0: 1}, pieces=0), "`pieces` must be a whole number"),
    ],
)
def test_bad_options_of_the_torch_parts_are_named(make, message):
    with pytest.raises(cl.ChoiceError, match=message):
        make()


@needs("adult-test.csv")
def test_adult():
    train, test = cl.datasets.adult("train"), cl.datasets.adult("test")
    assert (len(train), len(test), test["rich"].sum()) == (32_561, 16_281, 3846)
    rising = {"education-num": 1, "capital-gain": 1, "hours-per-week": 1}
    fit = cl.monotone.fit(train, "rich", rising)
    assert roc_auc_score(test["rich"], fit.predict(test)) > 0.915
    assert cl.monotone.monotonicity(fit.predict, test[:2000], rising)["share"].min() > 0.99
