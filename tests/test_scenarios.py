"""A scenario is applied or refused, and a case's prediction is its own."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from conftest import make_catalogue, make_trips, widen
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

long, wide = cl.ChoiceData.from_long, cl.ChoiceData.from_wide


@pytest.fixture(params=["fresh", "loaded"])
def reopened(request, tmp_path):
    def reopen(fit):
        fit.save(tmp_path)
        return fit if request.param == "fresh" else cl.load(tmp_path)

    return reopen


def test_a_column_may_be_named_as_the_file_names_it(trips):
    table = widen(trips)
    data = wide(table)
    fit = cl.mnl("cost + time", data)
    expected = fit.shares(table.assign(**{"cost.rail": 1}))
    assert expected["rail"] > fit.shares()["rail"] + 0.1
    for scenario in (data.assign(**{"Cost.Rail": 1}), data.assign_for("RAIL", Cost=1)):
        np.testing.assert_allclose(fit.shares(scenario), expected)


def test_a_scenario_that_the_model_would_not_read_is_refused(trips, reopened):
    data = long(trips).assign(prepared=1)
    fit = reopened(cl.mnl("only(cost, 'bus', 'rail') + time", data))
    for scenario, name in [
        (data.assign(income=0), "`income`"),
        (data.assign(time=9, income=0), "`income`"),
        (data.assign(fare=1), "`fare`"),
        (data.assign(prepared=2), "`prepared`"),
        (data.assign(time=9, cots=1), "`cots`"),
        (data.assign_for("car", cost=1), "`cost` of `car`"),
    ]:
        for method in (fit.predict, fit.shares, fit.share_intervals):
            with pytest.raises(cl.ChoiceError, match=f"sets {name}, which this model never reads"):
                method(scenario)
    helped = data.assign(rise=2).assign(cost=lambda t: t["cost"] + t["rise"])
    assert fit.shares(helped)["car"] > fit.shares(data)["car"] + 0.05
    for column in ("chosen", "mode"):
        with pytest.raises(cl.ChoiceError, match="shape"):
            data.assign(**{column: 1})


def test_a_new_column_that_would_be_ignored_is_refused(trips, reopened):
    table = widen(trips)
    fit = reopened(cl.mnl("cost", wide(table)))
    with_tram = table.assign(**{"cost.tram": 2})
    with pytest.raises(cl.ChoiceError, match=r"`cost.tram` is new.*constants="):
        fit.shares(with_tram)
    assert fit.shares(with_tram, like={"tram": "bus"})["tram"] > 0.3
    with pytest.raises(cl.ChoiceError, match=r"`cost` is new.*`cost.bus`"):
        fit.shares(table.assign(cost=1))
    fit = reopened(cl.mnl("cost", long(trips)))
    for name in ("Cost", "cost_rail"):
        with pytest.raises(cl.ChoiceError, match=f"`{name}` is new"):
            fit.shares(trips.assign(**{name: 1}))
    np.testing.assert_allclose(fit.shares(trips.assign(cost_note="")), fit.shares(trips))


def test_a_borrowed_alternative_is_the_same_to_the_formula(trips):
    fit = cl.mnl("only(cost, 'bus', 'rail') + time:alt", long(trips))
    trams = trips.query("mode == 'bus'").assign(mode="tram", chosen=0)
    p = fit.predict(pd.concat([trips, trams]), like={"tram": "bus"})
    np.testing.assert_allclose(p["tram"], p["bus"])


def test_an_opt_out_may_be_added_to_a_forced_choice(trips):
    fit = cl.mnl("cost | 0", long(trips))
    new = long(trips.assign(chosen=trips["chosen"] * (trips["id"] > 0)), opt_out="none")
    odds = np.exp(fit.params["cost"] * fit.data.wide("cost")).sum(axis=1)
    found = fit.predict(new, constants={"none": -1.0})["none"]
    np.testing.assert_allclose(found, np.exp(-1) / (np.exp(-1) + odds))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Fits of every kind, each with its table, in which some alternatives are unavailable."""
    rng, trips, folder = np.random.default_rng(0), make_trips(300), tmp_path_factory.mktemp("p")
    for i in range(120):
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).save(folder / f"{i}.png")
    trips["photo"] = [str(folder / f"{i}.png") for i in rng.integers(120, size=len(trips))]
    trips = trips[(trips["chosen"] == 1) | (rng.random(len(trips)) < 0.7)]
    data, shown = long(trips), long(trips, image="photo", image_size=16)
    formula, quiet = "scale(cost) + bs(time, df=4) | zone", {"progress": False}
    joint = {"method": "joint", "epochs": 3, **quiet}
    items = make_catalogue(300, 4, 200)
    items = items[(items["chosen"] == 1) | (rng.random(len(items)) < 0.7)]
    return [
        (cl.mnl(formula, data), trips),
        (cl.nested("cost + time", data, {"public": ["bus", "rail"]}), trips),
        (cl.lmnl("cost", data, learn=["time", "zone"], context=True, **joint), trips),
        (cl.lmnl("cost", shown, context=True, hidden=[8], **joint), trips),
        (cl.lmnl("cost", shown, backbone="compact", **quiet), trips),
        (cl.mnl("price | 0", long(items, alt="item")), items),
        (cl.lmnl("price | 0", long(items, alt="item"), learn="rating", **quiet), items),
    ]


@given(st.sets(st.integers(0, 299), min_size=1, max_size=12), st.integers(0, 99))
@example({1}, 0)  # a case with one alternative, whose picture then looks like a scene
def test_a_prediction_does_not_depend_on_the_other_cases(models, cases, seed):
    for fit, table in models:
        some = table[table["id"].isin(cases)].sample(frac=1, random_state=seed)
        alone, together = fit.predict(some, long=True), fit.predict(long=True)
        assert len(alone) == len(some)
        np.testing.assert_allclose(alone, together[alone.index], atol=1e-5)


def test_removing_an_alternative_is_the_same_as_leaving_out_its_rows(models):
    for fit, table in models[:5]:
        table = table[table.groupby("id")["id"].transform("size") > 1]
        without = fit.predict(table[table["mode"] != "bus"])
        np.testing.assert_allclose(fit.predict(table, remove=["bus"]), without, atol=1e-5)


def test_an_attribute_of_one_alternative_can_be_assigned(trips):
    table = widen(trips).assign(**{"parking.car": lambda t: t["time.car"] / 10})
    dearer = table.assign(**{"parking.car": 2 * table["parking.car"], "cost.bus": 2})
    scenario = wide(table).assign(**{"parking.car": lambda t: 2 * t["parking.car"], "cost.bus": 2})
    for formula in ("cost + only(parking, 'car')", "cost | `parking.car`"):
        fit = cl.mnl(formula, wide(table))
        np.testing.assert_allclose(fit.shares(scenario), fit.shares(dearer))
    fit = cl.mnl("cost + only(parking, 'car')", wide(table))
    with pytest.raises(cl.ChoiceError, match=r"`parking\.bus` is new"):
        fit.shares(table.assign(**{"parking.bus": 5}))


def test_a_series_is_not_shifted_against_a_file(trips, tmp_path):
    trips.to_csv(tmp_path / "t.csv", index=False)
    whole = long(tmp_path / "t.csv")
    data = whole.query("id < 300")
    with pytest.raises(cl.ChoiceError, match="rows of their file"):
        data.assign(cost=2 * trips["cost"])
    assert data.assign(cost=2 * whole.table["cost"]).wide("cost").equals(2 * data.wide("cost"))


def test_new_data_do_not_lose_an_alternative_that_nobody_chose(trips):
    rows = trips[trips["mode"] != "rail"]
    fit = cl.mnl("cost", long(rows, opt_out="none"))
    buyers = rows[rows.groupby("id")["chosen"].transform("any")]
    assert fit.score(long(buyers, opt_out="none")).equals(fit.score(buyers))
    assert fit.shares(long(rows.drop(columns="chosen"), opt_out="none")).equals(fit.shares())
    with pytest.raises(cl.ChoiceError, match=r"lack `none`.*opt_out="):
        fit.score(long(buyers))
    assert cl.mnl("cost", fit.data.without("none")).llf == cl.mnl("cost", long(buyers)).llf
    people = widen(trips)[["mode", "income"]]
    with pytest.raises(cl.ChoiceError, match=r"lack `rail`.*alts="):
        cl.mnl("0 | income", wide(people)).score(wide(people.query("mode != 'rail'")))


def test_a_blank_in_a_removed_alternative_costs_no_case(trips):
    fit = cl.mnl("cost", long(trips, drop_incomplete=True))
    blank = trips.assign(cost=trips["cost"].mask((trips["mode"] == "bus") & (trips["id"] < 300)))
    assert fit.shares(blank, remove=["bus"]).equals(fit.shares(remove=["bus"]))


def test_a_column_to_select_by_is_no_scenario(trips):
    fit = cl.mnl("cost", data := long(trips))
    rich = data.assign(rich=lambda t: t["income"] > 50).query("rich")
    assert fit.shares(rich).equals(fit.shares(data.query("income > 50")))


def test_a_new_file_need_not_have_the_fitted_sheet(trips, tmp_path):
    trips.to_excel(tmp_path / "fitted.xlsx", sheet_name="final", index=False)
    trips.to_excel(tmp_path / "new.xlsx", index=False)
    trips.to_csv(tmp_path / "new.csv", index=False)
    fit = cl.mnl("cost", long(tmp_path / "fitted.xlsx", sheet="final"))
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(fit.shares(path), fit.shares())


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.shares(constants={"bus": "high"}),
        lambda fit: fit.shares(constants=["bus"]),
        lambda fit: fit.shares(like="bus"),
        lambda fit: cl.compare([fit]),
        lambda fit: fit.data.query("cots > 3"),
        lambda fit: fit.data.assign(cost=lambda table: table.cots),
        lambda fit: long(fit.data.table, weight_kind="frequency"),
    ],
)
def test_a_wrong_argument_gets_a_message(trips, call):
    with pytest.raises(cl.ChoiceError):
        call(cl.mnl("cost", long(trips)))
