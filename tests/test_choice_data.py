"""Tables as people have them give the same fit, or an error that names the fault."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from conftest import MODES, assert_same_fit, make_trips, widen
from hypothesis import given
from hypothesis import strategies as st

FORMULA = "cost + time | income"
long, wide = cl.ChoiceData.from_long, cl.ChoiceData.from_wide


def fit(table, **options):
    return cl.mnl(FORMULA, long(table, **options))


@given(st.integers(0, 2**32 - 1))
def test_row_order_changes_nothing(seed):
    trips = make_trips(90)
    shuffled = trips.sample(frac=1, random_state=seed)
    assert_same_fit(fit(shuffled), fit(trips))
    pd.testing.assert_frame_equal(fit(shuffled).predict(), fit(trips).predict())


@pytest.mark.parametrize(
    "rename", [lambda i: 7 * i + 3, lambda i: f"c{i}", lambda i: 2**62 + i, lambda i: 10**25 + i]
)
def test_any_ids(trips, rename):
    renamed = trips.assign(id=pd.Series([rename(int(i)) for i in trips["id"]]))
    assert_same_fit(fit(renamed), fit(trips))
    np.testing.assert_allclose(fit(renamed).predict().loc[rename(5)], fit(trips).predict().loc[5])


def test_ids_that_a_float_has_already_damaged(trips):
    with pytest.raises(cl.ChoiceError, match=r"`person`.*too long for a float"):
        long(trips.assign(person=1e17 + trips["person"]), person="person")


@pytest.mark.parametrize(
    "coding",
    [
        lambda t: t["chosen"] == 1,
        lambda t: t["chosen"].astype(float),
        lambda t: t["chosen"].map({1: "Yes", 0: " no"}),
        lambda t: t["chosen"].map({1: "TRUE", 0: "FALSE"}),
        lambda t: t["mode"].where(t["chosen"] == 1),
        lambda t: t["mode"].where(t["chosen"] == 1).groupby(t["id"]).transform("first"),
    ],
)
def test_choice_codings(trips, coding):
    assert_same_fit(fit(trips.assign(chosen=coding(trips))), fit(trips))


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), ("no", "yes")])
def test_alternatives_whose_names_look_like_flags(trips, labels):
    pairs = long(trips).without("rail").table
    pairs = pairs.assign(mode=pairs["mode"].map(dict(zip(MODES, labels, strict=False))))
    name = pairs["mode"].where(pairs["chosen"] == 1).groupby(pairs["id"]).transform("first")
    assert_same_fit(fit(pairs.assign(chosen=name)), fit(pairs))
    assert fit(pairs).params["cost"] < 0


@pytest.mark.parametrize("alts", [None, MODES, MODES[::-1]])
def test_wide_equals_long(trips, alts):
    assert_same_fit(cl.mnl(FORMULA, wide(widen(trips), "mode", alts)), fit(trips))


def test_wide_options_and_prefixed_names(trips):
    table = widen(trips).rename(columns=lambda name: "_".join(name.upper().split(".")[::-1]))
    data = wide(table, "mode", MODES, sep="_", weight="w", person="person")
    assert_same_fit(cl.mnl(FORMULA, data), fit(trips, weight="w", person="person"))


def test_wide_faults_name_the_wide_column(trips):
    table = widen(trips)
    with pytest.raises(cl.ChoiceError, match=r"no column `cost\.bus`.*only\(cost"):
        cl.mnl(FORMULA, wide(table.drop(columns="cost.bus"), "mode"))
    with pytest.raises(cl.ChoiceError, match=r"`rail`.*one of `bus`, `car`"):
        wide(table, "mode", ["bus", "car"])
    with pytest.raises(cl.ChoiceError, match=r"`cost\.rail`.*nobody chose"):
        wide(table.query("mode != 'rail'"), "mode")


def test_missing_row_is_unavailable_and_its_blanks_are_ignored(trips):
    gone = (trips["chosen"] == 0) & (trips.index % 5 == 0)
    flagged = trips.assign(
        open=~gone, cost=trips["cost"].mask(gone), time=trips["time"].mask(gone, np.inf)
    )
    assert_same_fit(fit(flagged, available="open"), fit(trips[~gone]))
    assert (fit(trips[~gone]).predict().to_numpy().ravel()[gone] == 0).all()


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (
            lambda t: t.assign(chosen=t["chosen"].mask(t["id"] == 17, 0)),
            {},
            "Case 17 has no chosen",
        ),
        (lambda t: t.assign(chosen=t["chosen"].mask(t["id"] == 17, 1)), {}, "Case 17 has 3 chosen"),
        (lambda t: t.assign(chosen=t["chosen"].mask(t.index == 51, 2)), {}, "`2` in row 51"),
        (lambda t: t.assign(chosen=t["chosen"].mask(t.index == 51)), {}, "blank in row 51"),
        (lambda t: pd.concat([t, t.loc[[52]]]), {}, "Case 17 has a duplicated row for `car`"),
        (lambda t: t.assign(w=t["w"].mask(t.index == 52, 9)), {"weight": "w"}, "within case 17"),
        (
            lambda t: t.assign(w=t["w"].mask(t["id"] == 17, -1)),
            {"weight": "w"},
            "negative in case 17",
        ),
        (lambda t: t.assign(w=0), {"weight": "w"}, "zero"),
        (lambda t: t.assign(person=t.index), {"person": "person"}, "within case 0"),
        (lambda t: t.assign(id=t["id"].mask(t.index == 4)), {}, "`id` is blank in row 4"),
        (
            lambda t: t.assign(open=(t["id"] != 17) | (t["chosen"] == 0)),
            {"available": "open"},
            "Case 17 chose .* unavailable",
        ),
        (
            lambda t: t.assign(cost=t["cost"].mask(t.index == 52)),
            {},
            "row 52, column `cost`.*blank",
        ),
        (
            lambda t: t.assign(time=t["time"].mask(t.index == 52, np.inf)),
            {},
            "row 52, column `time`.*infinite",
        ),
        (
            lambda t: t.assign(cost=t["cost"].astype(object).mask(t.index == 52, "n.a.")),
            {},
            r"`n\.a\.` in row 52, column `cost`",
        ),
        (
            lambda t: t.rename(columns={"cost": "costs"}),
            {},
            "no column `cost`. Did you mean `costs`",
        ),
        (lambda t: t.iloc[:0], {}, "no rows"),
    ],
)
def test_faults_are_named(trips, damage, options, message):
    with pytest.raises(cl.ChoiceError, match=message):
        fit(damage(trips), **options)


def test_data_without_choices_can_be_predicted_but_not_fitted(trips):
    new = long(trips.drop(columns="chosen"), case="id", alt="mode")
    pd.testing.assert_frame_equal(fit(trips).predict(new), fit(trips).predict())
    with pytest.raises(cl.ChoiceError, match="no choices"):
        cl.mnl(FORMULA, new)


def test_later_edits_of_the_table_do_not_reach_the_data(trips):
    data, before = long(trips), fit(trips.copy())
    trips.loc[:, "cost"] = 0.0
    assert_same_fit(cl.mnl(FORMULA, data), before)


@given(st.floats(0.1, 0.9), st.integers(0, 1000))
def test_split_keeps_persons_whole(share, seed):
    data = long(make_trips(90), person="person")
    train, test = data.split(share, seed=seed)
    assert not set(train.table["person"]) & set(test.table["person"])
    assert sorted([*train.cases, *test.cases]) == list(data.cases)
    assert test.table["person"].nunique() == round(30 * share)
    pd.testing.assert_frame_equal(test.wide("cost"), data.wide("cost").loc[test.cases])


def test_columns_that_shape_the_data_cannot_be_assigned(trips):
    with pytest.raises(cl.ChoiceError, match="`chosen`"):
        long(trips).assign(chosen=0)


def test_shares_are_weighted_and_a_case_without_weight_does_not_count(trips):
    table = trips.assign(w=trips["w"] - 1)
    data, picks = long(table, weight="w"), table[table["chosen"] == 1]
    np.testing.assert_allclose(data.shares(), picks.groupby("mode")["w"].sum() / picks["w"].sum())
    assert_same_fit(fit(table, weight="w"), fit(table[table["w"] > 0], weight="w"))


def test_cases_that_are_taken_keep_what_is_theirs(trips):
    order = [17, 2, 400, 2, 90, 31]
    taken = long(trips, weight="w", person="person").take(order)
    picks = trips[trips["chosen"] == 1].set_index("id").loc[order]
    assert taken.weights.tolist() == picks["w"].tolist()
    assert taken.persons.tolist() == picks["person"].tolist()
    assert [taken.alts[j] for j in taken.choices] == picks["mode"].tolist()
    np.testing.assert_array_equal(taken.wide("cost"), trips["cost"].values.reshape(-1, 3)[order])


def test_a_query_looks_at_available_rows_only(trips):
    table = trips.assign(open=(trips["chosen"] == 1) | (trips["id"] % 2 == 1))
    found = long(table, available="open").query("mode == 'rail'")
    assert found.cases.tolist() == table.query("open and mode == 'rail'")["id"].tolist()


def test_incomplete_cases_are_counted_by_reason(trips):
    closed = (trips["chosen"] == 0) & (trips["id"] >= 500)
    table = trips.assign(
        open=~closed,
        w=trips["w"].mask(closed | (trips["id"] < 2)),
        chosen=trips["chosen"].mask(trips["id"].between(10, 12)),
    )
    data = long(table, available="open", weight="w", drop_incomplete=True)
    assert data.dropped.to_dict() == {"blank `w`": 2, "no choice in `chosen`": 3}
    assert len(data) == 595


def test_a_misspelt_column_in_missing_is_refused(trips):
    with pytest.raises(cl.ChoiceError, match="Did you mean `income`"):
        long(trips, missing={"incme": [-1]})


def test_a_wide_tables_rows_go_with_their_ids(trips):
    shuffled = widen(trips).reset_index().sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(wide(shuffled, case="id").wide("cost"), long(trips).wide("cost"))


def test_an_alternative_whose_name_ends_in_anothers():
    table = pd.DataFrame({"mode": ["bus", "red_bus"], "cost_bus": [1, 2], "cost_red_bus": [3, 4]})
    costs = wide(table, sep="_").wide("cost")
    assert costs.to_dict("list") == {"bus": [1, 2], "red_bus": [3, 4]}


def test_an_opt_out_needs_no_column_of_availability():
    table = pd.DataFrame({"mode": ["bus", "none"], "av.bus": [1, 1], "av.car": [0, 1]})
    data = wide(table, alts=["bus", "car"], opt_out="none", available="av")
    assert data.available.T.tolist() == [[True, False, True], [True, True, True]]


@pytest.mark.parametrize("blank", [None, " "])
def test_a_blank_picture_is_named(blank):
    table = pd.DataFrame({"id": 1, "mode": ["a", "b"], "photo": ["a.png", blank]})
    with pytest.raises(cl.ChoiceError, match="`photo` is blank in row 1"):
        long(table, image="photo")


def test_a_withdrawn_alternative_no_longer_shows_its_picture(tmp_path):
    data = cl.simulate.houses(tmp_path, 2)
    kept = np.array([[False, True], [True, True], [True, False]])
    before, after = (x.images.pixels([0, 1]) for x in (data, data.offering(kept)))
    np.testing.assert_array_equal(after, [before[0, [1, 1, 2]], before[1, [0, 1, 0]]])
