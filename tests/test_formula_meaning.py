"""A formula means what it seems to, or is refused."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from conftest import assert_same_fit, widen

long, wide = cl.ChoiceData.from_long, cl.ChoiceData.from_wide


@pytest.mark.parametrize(
    ("formula", "spelling"),
    [
        ("cost + cost**2", r"I\(cost\*\*2\)"),
        ("cost + cost^2", r"I\(cost\*\*2\)"),
        ("cost + cost:cost", r"I\(cost\*\*2\)"),
        ("cost * cost", r"I\(cost\*\*2\)"),
        ("I(cost^2)", r"power is written `\*\*`"),
        ("cost / income", r"I\(cost / income\).*cost \+ cost:income"),
        ("time - cost", r"I\(a - cost\)"),
        ("I(cost > 3 & time)", r"\(a > 1\) & b"),
        ("I(cost > 3 | time < 20)", r"\(a > 1\) & \(?[ab]"),
        ("I(2 < cost < 5)", "one comparison at a time"),
        ("cost - 1", r"cost \| 0"),
        ("I(zone == 'nroth'):cost", "Did you mean `north`"),
        ("only(cost, 'bsu')", "Did you mean `bus`"),
    ],
)
def test_misleading_formulas_are_refused_with_the_spelling(trips, formula, spelling):
    with pytest.raises(cl.ChoiceError, match=spelling):
        cl.mnl(formula, long(trips))


@pytest.mark.parametrize("term", ["time:mode", "I(time * (MODE == 'car'))", "C(mode):time"])
def test_the_outcome_is_no_regressor(trips, term):
    data = wide(widen(trips))
    for estimate in (
        lambda: cl.mnl(f"cost + {term}", data),
        lambda: cl.nested(f"cost + {term}", data, {"public": ["bus", "rail"]}),
        lambda: cl.lmnl("cost", data, learn=[term]),
    ):
        with pytest.raises(cl.ChoiceError, match=r"choice itself.*`alt`"):
            estimate()


def test_alt_is_the_rows_alternative_in_either_layout(trips):
    by_hand = cl.mnl("cost | 1 | time", long(trips))
    for data in (long(trips), wide(widen(trips), alts=["rail", "car", "bus"])):
        fit = cl.mnl("cost + time:alt", data)
        assert fit.llf == pytest.approx(by_hand.llf)
        assert fit.params["time:alt[car]"] == pytest.approx(by_hand.params["time:car"])


def test_only_takes_blanks_and_absent_columns(trips):
    by_hand = cl.mnl("time + x", long(trips.assign(x=trips["cost"] * (trips["mode"] != "car"))))
    blank = trips.assign(cost=trips["cost"].mask(trips["mode"] == "car"))
    for data in (long(blank), wide(widen(trips).drop(columns="cost.car"))):
        fit = cl.mnl("time + only(cost, 'bus', 'rail')", data)
        np.testing.assert_allclose(fit.params, by_hand.params)
        specific = cl.mnl("time | 1 | only(cost, 'bus', 'rail')", data)
        assert len(specific.params) == 5 and specific.score()["llf"] == pytest.approx(specific.llf)
        with pytest.raises(cl.ChoiceError, match=r"only\(cost"):
            cl.mnl("time + cost", data)


@pytest.mark.parametrize(
    ("formula", "others"),
    [
        ("brand + brand:zone", ["north", "west"]),
        ("brand * zone", ["north", "west"]),
        ("brand * income", ["income"]),
    ],
)
def test_an_interaction_with_the_chooser_loses_a_level(trips, formula, others):
    table = trips.assign(brand=np.random.default_rng(0).choice([*"xyz"], len(trips)))
    table = table.join(1 * pd.get_dummies(table["brand"])).join(1 * pd.get_dummies(table["zone"]))
    by_hand = " + ".join(["y + z", *(f"{brand}:{other}" for brand in "yz" for other in others)])
    fit, expected = cl.mnl(formula, long(table)), cl.mnl(by_hand, long(table))
    np.testing.assert_allclose(sorted(fit.params), sorted(expected.params))


@pytest.mark.parametrize("filler", [0, np.nan, -99, "absent"])
@pytest.mark.parametrize("constants", ["", " | 0"])
def test_an_opt_out_has_only_a_constant(trips, filler, constants):
    table = trips.assign(brand=np.random.default_rng(0).integers(1, 4, len(trips)))
    is_out = table["mode"] == "rail"
    by_hand = table.assign(brand=table["brand"].mask(is_out, 1), cost=table["cost"].mask(is_out, 0))
    own = " + I(alt == 'rail') | 0" if constants else ""
    expected = cl.mnl(f"C(brand) + cost{own}", long(by_hand))
    if filler == "absent":
        table = table[~is_out]
    else:
        table.loc[is_out, ["brand", "cost"]] = filler
    fit = cl.mnl(f"C(brand) + cost{constants}", long(table, opt_out="rail"))
    assert "asc:rail" in fit.params
    np.testing.assert_allclose(sorted(fit.params), sorted(expected.params))
    np.testing.assert_allclose(fit.predict(table), expected.predict())
    assert not fit.elasticities("cost").loc["rail"].any()
    with pytest.raises(cl.ChoiceError, match=r"opt_out=|missing="):
        cl.mnl("C(brand) + cost", long(table))


def test_an_opt_out_needs_no_columns_in_a_wide_table(trips):
    table = widen(trips).drop(columns=["cost.rail", "time.rail"])
    fit = cl.mnl("cost | income", wide(table, opt_out="rail"))
    by_hand = trips.assign(cost=trips["cost"] * (trips["mode"] != "rail"))
    assert_same_fit(fit, cl.mnl("cost | income", long(by_hand)))
    hybrid = cl.lmnl("cost", fit.data, learn=["time", "income"], progress=False)
    assert abs(hybrid.params["cost"] + 0.3) < 3 * hybrid.bse["cost"]


@pytest.mark.parametrize("learn", [["time | income", "cost"], "time | 0", ["time", "1"], [3]])
def test_no_entry_of_learn_is_ignored(trips, learn):
    with pytest.raises(cl.ChoiceError, match="`learn`"):
        cl.lmnl("cost", long(trips), learn=learn)


@pytest.mark.parametrize(
    "formula",
    [
        "poly(cost, 100000)",
        "bs(cost, df=100000)",
        "C(a):C(b):C(c)",
        " * ".join(f"log(cost + {i})" for i in range(20)),
        "I(" + " + ".join(["cost"] * 2000) + ")",
        "I(" + "(" * 500 + "cost" + ")" * 500 + " + " * 3 + "-" * 5000 + "1)",
        "cost + " * 20_000 + "time",
    ],
    ids=lambda formula: formula[:12],
)
def test_a_formula_past_a_limit_is_refused(trips, formula):
    table = trips.assign(a=trips.index % 400, b=trips.index % 399, c=trips.index % 397)
    with pytest.raises(cl.ChoiceError, match=r"limit|too many nested"):
        cl.mnl(formula, long(table))


def test_the_constants_stand_for_alt_in_an_interaction(trips):
    expected = cl.mnl("cost | zone", long(trips))
    assert cl.mnl("cost + zone:alt", long(trips)).llf == pytest.approx(expected.llf)
    assert len(cl.mnl("cost + I(alt == 'car'):zone", long(trips)).params) == 5


def test_terms_beside_an_opt_out(trips):
    rows = trips[trips["mode"] != "rail"]
    data = long(rows, opt_out="none")
    spelt_out = cl.mnl("cost + cost:income | income", data)
    assert_same_fit(cl.mnl("cost * income | income", data), spelt_out)
    with pytest.raises(cl.ChoiceError, match="may or may not be meant for the opt-out"):
        cl.mnl("I(income * (alt != 'car'))", data)
    closed = (rows["mode"] == "bus") & (rows["chosen"] == 0) & (rows["id"] % 3 == 0)
    marked = rows.assign(open=~closed, chosen=rows["chosen"].mask(closed))
    fit = cl.mnl("cost", long(marked, opt_out="none", available="open", drop_incomplete=True))
    assert_same_fit(fit, cl.mnl("cost", long(rows[~closed], opt_out="none")))


def test_an_opt_out_may_go_by_its_code_and_must_be_chosen(trips):
    table = widen(trips).drop(columns="cost.rail")
    expected = cl.mnl("cost", wide(table, opt_out="rail"))
    table["mode"] = table["mode"].map({"rail": 0, "bus": 1, "car": 2})
    for alts in ({1: "bus", 2: "car"}, {0: "none", 1: "bus", 2: "car"}):
        assert cl.mnl("cost", wide(table, alts=alts, opt_out=0)).llf == pytest.approx(expected.llf)
    with pytest.raises(cl.IdentificationError, match="`rial` is its name"):
        cl.mnl("cost | 0", long(trips, opt_out="rial"))
