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
    ],
)
def test_bad_input_is_named(tempting, change, monotone, options, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.monotone.fit(tempting.assign(**change), "y", monotone, **options)


@needs("adult-test.csv")
def test_adult():
    train, test = cl.datasets.adult("train"), cl.datasets.adult("test")
    assert (len(train), len(test), test["rich"].sum()) == (32_561, 16_281, 3846)
    rising = {"education-num": 1, "capital-gain": 1, "hours-per-week": 1}
    fit = cl.monotone.fit(train, "rich", rising)
    assert roc_auc_score(test["rich"], fit.predict(test)) > 0.915
    assert cl.monotone.monotonicity(fit.predict, test[:2000], rising)["share"].min() > 0.99
