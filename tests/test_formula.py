import choicelens as cl
import numpy as np
import pandas as pd
import pytest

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
