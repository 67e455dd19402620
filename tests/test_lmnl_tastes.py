"""Random tastes, fixed coefficients and values in money in an L-MNL, on simulated embeddings."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest

TRUTH = pd.Series({"price": -1.0, "rating": 0.5, "sd:price": 0.6})
QUICK = {"progress": False}


def market(*, catalogue=False, lognormal=False, n=3200):
    """A price goes with a quality, of which the embeddings show most, and they show `size`."""
    rng = np.random.default_rng(1)
    features = pd.DataFrame(rng.normal(size=(300, 6))).rename_axis("photo")
    quality = 0.9 * features[0].to_numpy() + 0.4 * rng.normal(size=300)
    shown = np.array([rng.choice(300, 3, replace=False) for _ in range(n)])
    noise, rating = rng.normal(size=(2, 300))[:, shown] if catalogue else rng.normal(size=(2, n, 3))
    z = rng.normal(size=n // 8).repeat(8)[:, None]
    price = 0.7 * (quality[shown] + noise)
    taste = -np.exp(0.6 * z) if lognormal else -1 + 0.6 * z
    utility = taste * price + 0.5 * rating + quality[shown] + rng.gumbel(size=(n, 3))
    grids = {
        "photo": shown,
        "price": price,
        "rating": rating,
        "size": features[1].to_numpy()[shown],
    }
    grids["chosen"] = utility == utility.max(axis=1, keepdims=True)
    table = pd.DataFrame({name: grid.ravel() for name, grid in grids.items()})
    table = table.assign(id=table.index // 3, person=table.index // 24, mode=table.index % 3)
    return cl.ChoiceData.from_long(table, person="person"), features


@pytest.fixture(scope="module")
def fit():
    data, features = market()
    return cl.lmnl("price + rating", data, embeddings=features, random={"price": "normal"}, **QUICK)


def test_it_needs_both_the_pictures_and_the_tastes(fit):
    assert ((fit.params - TRUTH).abs() < 2.5 * fit.bse).all()
    blind = cl.mixed("price + rating", fit.data, {"price": "normal"})
    assert blind.params["price"] > -0.5
    assert fit.design["price"] == "within pictures" and "sd:price" in str(fit)


def test_it_predicts_as_a_mixed_logit(fit, tmp_path):
    data, features = market()
    plain = cl.lmnl("price + rating", data, embeddings=features, **QUICK)
    assert fit.score()["llf"] > plain.score()["llf"] + 30
    np.testing.assert_allclose(fit.shares(), data.shares(), atol=0.01)
    moved = data.assign_for(1, price=lambda t: t["price"] + 1e-4)
    expected = (fit.shares(moved) - fit.shares()) / 1e-4
    np.testing.assert_allclose(fit.marginal_effects("price").loc[1], expected, rtol=1e-2)
    fit.save(tmp_path)
    loaded = cl.load(tmp_path)
    assert str(loaded) == str(fit)
    np.testing.assert_allclose(loaded.predict(data), fit.predict(), atol=1e-6)
    np.testing.assert_allclose(loaded.individual(data), fit.individual(), atol=1e-5)


def test_a_lognormal_price_in_a_catalogue_has_an_allowance_and_values():
    data, features = market(catalogue=True, lognormal=True)
    fit = cl.lmnl("price + rating", data, embeddings=features, random={"price": "-lognormal"})
    lower, upper = fit.conf_int().loc["price"]
    assert lower < 0 < upper and fit.allowance["price"] > 0
    _, _, lower, upper = fit.wtp("price").loc["rating"]
    assert lower < 0.5 * np.exp(0.6**2 / 2) < upper
    np.testing.assert_allclose(fit.surplus(data.assign(price=lambda t: t["price"] - 1), "price"), 1)


def test_a_revealed_variable_loses_its_spread_too():
    data, features = market()
    found = cl.audit("price + size", data, embeddings=features, random={"size": "lognormal"})
    assert found.unidentified == ["size"] and "size" in str(found)
    assert found.fit.identified.to_dict() == {"price": True, "size": False, "sd:size": False}
    assert found.fit.wtp("price").isna().all(axis=None)
    np.testing.assert_allclose(found.fit.shares(), data.shares(), atol=0.01)


@pytest.mark.parametrize("random", [None, {"price": "normal"}])
def test_a_fixed_coefficient_is_held_and_not_withheld(random):
    data, features = market()
    fit = cl.lmnl("price + size", data, embeddings=features, random=random, fixed={"size": 0.2})
    assert (fit.params["size"], fit.bse["size"], fit.fixed) == (0.2, 0, ["size"])
    assert abs(fit.params["price"] + 1) < 0.25


def test_a_joint_fit_holds_a_coefficient_and_takes_no_tastes():
    data, options = cl.simulate.confounded(400), {"learn": "style", "method": "joint"} | QUICK
    fit = cl.lmnl("price + quality", data, fixed={"price": -2}, epochs=3, preload=False, **options)
    assert fit.params["price"] == fit.refitted.params["price"] == -2 and fit.params["quality"] > 0
    np.testing.assert_allclose(fit.surplus(data.assign(price=lambda t: t["price"] - 1), "price"), 1)
    assert fit.surplus(remove=["p1"], price="price", intervals="mean")["se"] > 0
    with pytest.raises(cl.ChoiceError, match="orthogonal"):
        cl.lmnl("price", data, random={"price": "normal"}, **options)
    with pytest.raises(cl.ChoiceError, match="no coefficient `asc:p2`"):
        cl.lmnl("price", data, fixed={"asc:p2": 0}, **options)
