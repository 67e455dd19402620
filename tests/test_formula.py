import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.formula.design import centred
from choicelens.formula.specification import Specification
from conftest import make_trips

long = cl.ChoiceData.from_long


def test_coefficient_names(trips):
    assert cl.mnl("cost | income | time", long(trips), base="car").params.index.tolist() == [
        *("asc:bus", "asc:rail", "cost", "income:bus", "income:rail"),
        *("time:bus", "time:car", "time:rail"),
    ]
    assert cl.mnl("cost | 0", long(trips)).params.index.tolist() == ["cost"]


@pytest.mark.parametrize(
    ("term", "by_hand"),
    [
        ("log(cost)", lambda t: np.log(t["cost"])),
        ("np.sqrt(cost)", lambda t: np.sqrt(t["cost"])),
        ("I(cost / income)", lambda t: t["cost"] / t["income"]),
        ("cost:income", lambda t: t["cost"] * t["income"]),
        ("scale(cost)", lambda t: t["cost"] / t["cost"].std()),
        ("I((cost > 3) & (mode != 'car'))", lambda t: (t["cost"] > 3) & (t["mode"] != "car")),
        ("I(cost * (w <= 2))", lambda t: t["cost"] * (t["w"] <= 2)),
        ("I((cost >= 4) | (time < 30))", lambda t: (t["cost"] >= 4) | (t["time"] < 30)),
        ("maximum(cost - 4, 0)", lambda t: (t["cost"] - 4).clip(lower=0)),
        ("log(`fare paid`)", lambda t: np.log(t["cost"])),
    ],
)
def test_terms_equal_computed_columns(trips, term, by_hand):
    data = long(trips.assign(x=by_hand(trips), **{"fare paid": trips["cost"]}))
    np.testing.assert_allclose(cl.mnl(term, data).params, cl.mnl("x", data).params, atol=1e-9)


def test_categories_equal_dummies(trips):
    data = long(trips.join(pd.get_dummies(trips["zone"])))
    for ours, dummies in [
        ("cost | zone", "cost | north + west"),
        ("cost | C(zone, base='west')", "cost | east + north"),
        ("cost | 0 + zone", "cost | 0 + east + north + west"),
        ("cost:zone", "cost:east + cost:north + cost:west"),
        ("cost + cost:zone", "cost + cost:north + cost:west"),
    ]:
        np.testing.assert_allclose(cl.mnl(ours, data).params, cl.mnl(dummies, data).params)


@pytest.mark.parametrize(
    "formula",
    [
        "scale(cost) | center(income)",
        "poly(cost, 3) | zone",
        "bs(time, df=4) | C(w, base=2)",
        "I(cost * (zone == 'north'))",
    ],
)
def test_state_carries_over_to_new_data_and_through_saving(trips, tmp_path, formula):
    fit = cl.mnl(formula, long(trips))
    fit.save(tmp_path)
    new = trips[(trips["zone"] == "west") & (trips["w"] == 3)].drop(columns="chosen")
    for model in (fit, cl.load(tmp_path)):
        pd.testing.assert_frame_equal(model.predict(new), fit.predict().loc[new["id"].unique()])


def test_unseen_category(trips):
    fit = cl.mnl("cost | zone", long(trips))
    with pytest.raises(cl.ChoiceError, match=r"`south`.*not seen"):
        fit.predict(trips.replace({"west": "south"}))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("cots", "no column `cots`. Did you mean `cost`"),
        ("cost +", "cannot be read"),
        ("chosen ~ cost", "Leave `chosen ~` out"),
        ("cost | income | time | w", "more parts"),
        ("cost - 1", r"cost \| 0"),
        ("0 | cost", "`cost` varies within case 0.*before the first bar"),
        ("log(cost - 5)", r"row \d+, column `log\(cost - 5\)`"),
        ("log(zone)", "is text"),
        ("I(cost * (zone == 'nort'))", "Did you mean `north`"),
        ("0 | 0", "nothing to estimate"),
    ],
)
def test_faulty_formulas(trips, formula, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.mnl(formula, long(trips))


@pytest.mark.parametrize(
    "call",
    [
        "open('ran', 'w')",
        "I(cost.to_csv('ran'))",
        "I([open('ran', 'w')][0])",
        "np.save('ran', cost)",
    ],
)
def test_a_formula_cannot_run_python(trips, tmp_path, monkeypatch, call):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cl.ChoiceError, match="not allowed"):
        cl.mnl(f"cost + {call}", long(trips))
    assert not list(tmp_path.iterdir())


def test_only_the_first_category_without_a_constant_keeps_all_its_levels(trips):
    _, design = Specification.learn("0 | 0 + zone + C(w)", long(trips))
    levels = ["zone[east]", "zone[north]", "zone[west]", "C(w)[2]", "C(w)[3]"]
    assert list(design.chooser) == levels


def test_a_spline_goes_on_beyond_the_fitted_range(trips):
    """A spline of the first degree with one column is a straight line."""
    later = long(trips.assign(time=2 * trips["time"]))
    spline, line = (cl.mnl(term, long(trips)) for term in ("bs(time, degree=1)", "time"))
    np.testing.assert_allclose(spline.predict(later), line.predict(later), atol=1e-8)


def test_a_transform_inside_only_learns_from_its_own_rows(trips):
    data = long(trips)
    specification, _ = Specification.learn("center(cost) + only(center(cost), 'bus')", data)
    everywhere, on_buses = specification.levels(data).generic.values()
    costs = data.wide("cost").to_numpy().T
    np.testing.assert_allclose(everywhere, costs - costs.mean(), atol=1e-12)
    np.testing.assert_allclose(on_buses[0], costs[0] - costs[0].mean(), atol=1e-12)


def test_a_variable_that_differs_by_rounding_alone_is_not_identified(trips):
    with pytest.raises(cl.IdentificationError, match="same for every alternative"):
        cl.mnl("cost + I(income / time * time)", long(trips))


def test_utilities_are_the_same_in_one_block_as_in_many():
    _, design = Specification.learn("cost | income | time", long(make_trips(20_000)))
    beta = np.random.default_rng(0).normal(size=len(design.names))
    assert len(design.blocks()) > 1
    np.testing.assert_allclose(design.utilities(beta).T, design.dense(constants=True) @ beta)


def test_an_unavailable_alternative_is_not_in_a_cases_mean():
    values, available = np.array([[[1.0], [99.0], [5.0]]]), np.array([[True, False, True]])
    assert centred(values, available).ravel().tolist() == [-2, 0, 2]
