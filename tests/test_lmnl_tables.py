import json

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import torch
from choicelens.orthogonal.leakage import judge

FORMULA, LEARN = "price + quality", ["age", "style"]
BRIEF = {"folds": 2, "check_every": 10, "patience": 2}


@pytest.fixture(scope="module")
def shoppers():
    return cl.simulate.confounded(4000, seed=1, alts=3)


@pytest.fixture(scope="module")
def leaky(shoppers):
    """A fit in which the network's inputs determine `premium`."""
    data = shoppers.assign(premium=lambda t: np.abs(t["style"]) * t["age"] / 40)
    return cl.lmnl(f"{FORMULA} + premium", data, learn=LEARN)


@pytest.mark.parametrize("method", ["orthogonal", "joint"])
@pytest.mark.parametrize("design", [{"alts": 4}, {"weighted": True, "cases_a_person": 4}])
def test_the_network_repairs_a_misspecified_logit(method, design):
    data = cl.simulate.confounded(4000, seed=2, **design)
    fit, plain = cl.lmnl(FORMULA, data, learn=LEARN, method=method), cl.mnl(FORMULA, data)
    assert fit.params.index.tolist() == ["price", "quality"]
    assert (abs(fit.params - data.truth) < 3.5 * fit.bse).all()
    assert abs(plain.params["price"] + 1) > 6 * plain.bse["price"]
    new = cl.simulate.confounded(4000, seed=3, **design)
    assert fit.score(new)["loss"] < plain.score(new)["loss"] - 0.03


@pytest.mark.parametrize("idle", ["text", "numbers"])
def test_idle_columns_do_not_bring_the_confounding_back(idle):
    errors = []
    for seed in range(4):
        data, rng = cl.simulate.confounded(500, seed), np.random.default_rng([seed, 1])
        columns = {f"idle{i}": rng.normal(size=1000) for i in range(20)}
        if idle == "text":
            columns = {"idle": [f"z{level}" for level in rng.integers(100, size=1000)]}
        fit = cl.lmnl(FORMULA, data.assign(**columns), learn=[*LEARN, *columns], progress=False)
        errors.append((fit.params["price"] + 1) / fit.bse["price"])
    assert abs(np.mean(errors)) < 1.5  # three errors of the mean; the network alone is near 4


def test_a_category_that_confounds_is_controlled_for():
    rng, rows = np.random.default_rng(0), 6000
    zone, pull = rng.integers(60, size=rows), rng.normal(size=60)
    table = pd.DataFrame(
        {"id": np.arange(rows) // 2, "mode": ["a", "b"] * (rows // 2), "zone": zone}
    )
    table["price"] = 0.7 * pull[zone] + rng.normal(0, 0.7, rows)
    utility = -table["price"] + pull[zone] + rng.gumbel(size=rows)
    table["chosen"] = utility == utility.groupby(table["id"]).transform("max")
    data = cl.ChoiceData.from_long(table)
    fit, dummies = cl.lmnl("price", data, learn="C(zone)", **BRIEF), cl.mnl("price + C(zone)", data)
    assert abs(fit.params["price"] - dummies.params["price"]) < fit.bse["price"]
    assert fit.bse["price"] == pytest.approx(dummies.bse["price"], rel=0.1)


def test_a_table_gets_an_allowance_on_request(shoppers):
    fit, wary = (
        cl.lmnl(FORMULA, shoppers, learn=LEARN, **BRIEF, **x) for x in ({}, {"allowance": 1})
    )
    assert (fit.allowance == 0).all() and wary.params.equals(fit.params)
    assert wary.allowance["price"] < -0.5 and wary.allowance["quality"] == 0


def test_a_determined_variable_is_withheld_and_the_others_are_not(leaky):
    assert leaky.identified.to_dict() == {"price": True, "quality": True, "premium": False}
    for numbers in (leaky.params, leaky.bse, leaky.pvalues, leaky.conf_int()["lower"]):
        assert numbers.isna().tolist() == [False, False, True]
    assert abs(leaky.params["price"] + 1) < 3.5 * leaky.bse["price"]
    assert "not identified" in str(leaky.summary()) and "`learn`" in str(leaky.summary())


def test_what_needs_a_withheld_coefficient_is_an_error(leaky):
    data = leaky.data
    for needs_it in (
        lambda: leaky.ratio("premium", "price"),
        lambda: leaky.elasticities("premium"),
        lambda: leaky.marginal_effects("style"),
        lambda: leaky.shares(data.assign(premium=lambda t: t["premium"] + (t["product"] == "p1"))),
    ):
        with pytest.raises(cl.IdentificationError, match="`premium`"):
            needs_it()
    np.testing.assert_allclose(leaky.shares(), data.shares(), atol=0.01)
    assert (np.diag(leaky.elasticities("price")) < -1).all()
    assert leaky.predict(data.take([5])).shape == (1, 3)


def test_a_revealed_sum_withholds_its_parts(shoppers):
    extra = np.random.default_rng(0).normal(size=len(shoppers.table))
    data = shoppers.assign(extra=extra, total=lambda t: t["quality"] + extra)
    fit = cl.lmnl(f"{FORMULA} + extra", data, learn=[*LEARN, "total"])
    assert fit.identified.to_dict() == {"price": True, "quality": False, "extra": False}
    assert fit.revealed.max() < 0.7


def test_a_variable_that_only_goes_with_a_revealed_one_is_kept():
    total = np.array([[1, 0.6], [0.6, 1]])
    revealed, withheld = judge(total, total - 0.95 * np.outer(total[0], total[0]))
    np.testing.assert_allclose(revealed, [0.95, 0.95 * 0.36])
    assert withheld.tolist() == [True, False]


def test_a_network_that_learns_nothing_leaves_the_mnl_and_gives_no_verdict(shoppers):
    fit = cl.lmnl("price | 1 | quality", shoppers.assign(blank=1.0), learn=["blank"], **BRIEF)
    plain = cl.mnl("price | 1 | quality", shoppers)
    assert (abs(fit.params - plain.params[fit.params.index]) < 0.2 * fit.bse).all()
    assert "No verdict" in str(fit.summary())


def test_seeded_without_touching_the_callers_stream(shoppers):
    before = torch.get_rng_state()
    fits = [cl.lmnl(FORMULA, shoppers, learn=LEARN, seed=seed, **BRIEF) for seed in (0, 0, 1)]
    assert fits[0].params.equals(fits[1].params) and not fits[0].params.equals(fits[2].params)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("options", [BRIEF, {"method": "joint", "epochs": 2}])
def test_ragged_choice_sets_categories_and_saving(trips, tmp_path, options):
    trips = trips[(trips["chosen"] == 1) | (trips.index % 4 > 0)]
    fit = cl.lmnl("cost", cl.ChoiceData.from_long(trips), learn=["time", "zone", "C(w)"], **options)
    fit.save(tmp_path)
    loaded = cl.load(tmp_path)
    assert str(loaded.summary()) == str(fit.summary())
    np.testing.assert_allclose(loaded.predict(trips.iloc[::-1]), fit.predict(), atol=1e-6)
    np.testing.assert_array_equal(fit.predict() > 0, fit.data.available.T)
    no_bus = fit.predict(trips.query("mode != 'bus'"))
    rest = fit.predict().loc[no_bus.index, ["car", "rail"]]
    np.testing.assert_allclose(no_bus, rest.div(rest.sum(axis=1), axis=0), atol=1e-6)
    with pytest.raises(cl.ChoiceError, match="`tram`"):
        fit.predict(trips.replace({"rail": "tram"}))
    if fit.refitted is not None:
        assert fit.refitted.llf > fit.llf == pytest.approx(fit.score()["llf"])
        assert loaded.refitted.score(trips)["llf"] == pytest.approx(fit.refitted.llf)


def test_a_very_rare_alternative_is_no_obstacle(trips):
    by_rail = trips.query("mode == 'rail' and chosen == 1")["id"]
    data = cl.ChoiceData.from_long(trips[~trips["id"].isin(by_rail[1:])])
    fit = cl.lmnl("cost", data, learn=["time"], **BRIEF)
    assert abs(fit.params["cost"] + 0.3) < 4 * fit.bse["cost"]


def test_the_networks_constants_count_even_if_the_formula_has_none(shoppers):
    data = shoppers.assign(first=lambda t: t["product"] == "p1")
    with pytest.raises(cl.IdentificationError, match="`first` are collinear"):
        cl.lmnl("price + first | 0", data, learn=LEARN)
    fit = cl.lmnl("price | 0", data, learn=LEARN, **BRIEF)
    np.testing.assert_allclose(fit.shares(), data.shares(), atol=0.01)


def test_a_non_finite_loss_is_an_error(shoppers):
    with pytest.raises(cl.ConvergenceError, match=r"non-finite.*`rate`"):
        cl.lmnl(FORMULA, shoppers, learn=LEARN, rate=1e20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to look at"),
        ({"learn": ["stlye"]}, "Did you mean `style`"),
        ({"learn": ["chosen"]}, "the choice itself"),
        ({"learn": LEARN, "method": "jiont"}, "Did you mean `joint`"),
        ({"learn": LEARN, "epochs": 3}, "applies only to"),
        ({"learn": LEARN, "droput": 0.1}, "Did you mean `dropout`"),
        ({"learn": LEARN, "backbone": "resnet18"}, "read images"),
        ({"learn": LEARN, "folds": 1000}, "too few"),
        ({"learn": LEARN, "device": "abacus"}, "`abacus`"),
    ],
)
def test_faulty_options(shoppers, options, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.lmnl(FORMULA, shoppers, **options)


def test_a_learned_term_edited_into_code_is_refused_on_loading(leaky, tmp_path):
    leaky.save(tmp_path)
    document = json.loads((tmp_path / "fit.json").read_text())
    document["extra"]["utility"]["inputs"]["learn"][0] = "print(1)"
    (tmp_path / "fit.json").write_text(json.dumps(document))
    with pytest.raises(cl.ChoiceError, match="not allowed"):
        cl.load(tmp_path)


@pytest.mark.parametrize("method", ["orthogonal", "joint"])
def test_the_neural_term_is_what_the_predictions_add_to_beta_x(shoppers, method):
    data = shoppers.take(np.arange(1500))
    brief = BRIEF if method == "orthogonal" else {"epochs": 4}
    fit = cl.lmnl(FORMULA, data, learn=LEARN, method=method, **brief)
    term = fit.neural_term()
    rest = np.log(fit.predict()) - sum(b * data.wide(name) for name, b in fit.params.items())
    np.testing.assert_allclose(term, rest.sub(rest.mean(axis=1), axis=0), atol=1e-9)
    np.testing.assert_allclose(fit.neural_term(long=True).unstack(), term)
    pull = np.cos(1.5 * data.wide("style"))
    assert np.corrcoef(term.stack(), pull.sub(pull.mean(axis=1), axis=0).stack())[0, 1] > 0.6


def test_a_new_save_replaces_the_old_and_damage_is_found(leaky, shoppers, tmp_path):
    cl.lmnl(FORMULA, shoppers, learn=LEARN, **BRIEF).save(tmp_path)
    leaky.save(tmp_path)
    pd.testing.assert_series_equal(cl.load(tmp_path).params, leaky.params)
    (weights,) = tmp_path.glob("*.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1] + b"\1")
    with pytest.raises(cl.ChoiceError, match="checksum"):
        cl.load(tmp_path)
