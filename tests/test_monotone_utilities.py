"""L-MNLs in which a probability never rises with its own price."""

import choicelens as cl
import numpy as np
import pytest

GRID = [-1e3, *np.linspace(0, 10, 21), 100, 1e4]
QUICK = {"folds": 2, "progress": False}


@pytest.fixture(scope="module")
def data():
    return cl.simulate.confounded(2000, alts=3)


def wrong_share(fit, data, column="price", direction=-1):
    paths = [cl.monotone.choice_curves(fit, data, column, alt, GRID) for alt in data.alts]
    return np.mean([np.any(direction * np.diff(p) < -1e-9, axis=1) for p in paths])


@pytest.mark.parametrize("method", [QUICK, {"method": "joint"}], ids=["orthogonal", "joint"])
def test_the_guarantee_holds_even_against_the_data(data, method, tmp_path):
    # These people like quality, so every part of the model is tempted to break the promise.
    learn, some = ["quality", "price", "style", "age"], data.take(np.arange(100))
    assert wrong_share(cl.lmnl("1", data, learn=learn, **method), some, "quality") > 0.9
    fit = cl.lmnl("1", data, learn=learn, monotone={"quality": -1, "price": 1}, **method)
    fit.save(tmp_path)
    for model in filter(None, (fit, fit.refitted, cl.load(tmp_path))):
        assert wrong_share(model, some, "quality") == wrong_share(model, some, "price", 1) == 0
    np.testing.assert_allclose(cl.load(tmp_path).predict(some), fit.predict(some))


def test_a_true_constraint_costs_nothing(data):
    train, test = data.split()
    fit = cl.lmnl("quality", train, learn=["price", "style", "age"], monotone={"price": -1})
    assert abs(fit.params["quality"] - 0.5) < 3 * fit.bse["quality"]
    assert fit.score(test)["loss"] < cl.mnl("quality + price + style", train).score(test)["loss"]
    assert (np.diag(fit.elasticities("price")) < 0).all()


def test_a_copy_of_the_monotone_column_is_withheld(data):
    taxed = data.assign(tax=lambda t: 0.2 * t["price"])
    fit = cl.lmnl("tax + quality", taxed, learn="price", monotone={"price": -1}, **QUICK)
    assert fit.identified.to_dict() == {"tax": False, "quality": True}


def test_the_soft_loss_answers_to_its_weight(data):
    soft = {"monotone": {"quality": -1}, "monotone_by": "pointwise", "method": "joint"}
    light, heavy = (
        cl.lmnl("price", data, learn="quality", monotone_weight=weight, **soft)
        for weight in (0.001, 10)
    )
    better = data.assign_for("p1", quality=lambda t: t["quality"] + 1)
    assert light.shares(better)["p1"] > light.shares()["p1"] + 0.04
    assert heavy.shares(better)["p1"] < heavy.shares()["p1"] + 0.002


def test_a_scenario_for_one_alternative(data):
    change = data.assign_for("p2", price=lambda t: t["price"] + 1).wide("price") - data.wide(
        "price"
    )
    np.testing.assert_allclose(change, np.broadcast_to([0, 1, 0], change.shape))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("quality + log(price)", {}, "both in the formula and in `monotone`"),
        ("quality | 1 | price", {}, "both in the formula"),
        ("quality", {"learn": ["age"]}, "must be listed in `learn`"),
        ("quality", {"learn": ["price", "price:age"]}, "once, by itself"),
        ("quality", {"monotone": {"age": 1}}, "same for every alternative"),
        ("quality", {"monotone": {"price": 0}}, "direction"),
        ("quality", {"method": "vae"}, "needs `method"),
        ("quality", {"monotone_weight": 2}, "applies only"),
    ],
)
def test_what_would_undo_the_guarantee_is_refused(data, formula, options, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.lmnl(formula, data, **{"learn": ["price", "age"], "monotone": {"price": -1}} | options)
