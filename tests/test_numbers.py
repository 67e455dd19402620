"""Numbers, codes and ids as files write them."""

import csv

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.monotone.encoding import Encoding
from conftest import assert_same_fit, make_trips, widen
from hypothesis import given, settings
from hypothesis import strategies as st

long, wide = cl.ChoiceData.from_long, cl.ChoiceData.from_wide
FORMULA = "cost + time | income"


def fit(source, **options):
    return cl.mnl(FORMULA, long(source, **options))


def written(values, digits, decimal, thousands):
    marks = str.maketrans({".": decimal, ",": thousands})
    return [f"{value:,.{digits}f}".translate(marks) for value in values]


@settings(max_examples=120)
@given(
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", "'")]),
    digits=st.integers(0, 3),
    scale=st.sampled_from([1, 200, 30_000]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Trips; by mode, 2026\n\n"]),
    is_wide=st.booleans(),
    told=st.booleans(),
)
def test_any_dialect_gives_the_same_fit_or_a_refusal(
    tmp_path_factory, separator, marks, digits, scale, quoting, title, is_wide, told
):
    trips = make_trips(80)
    trips["cost"] = (scale * trips["cost"] + 0.001 * trips["time"]).round(digits)
    table, read = (widen(trips), wide) if is_wide else (trips, long)
    text = table.assign(
        **{name: written(table[name], digits, *marks) for name in table.filter(like="cost")},
        **{name: written(table[name], 1, *marks) for name in table.filter(like="time")},
        income=table["income"].astype(int),
        unused="1,3",
    ).to_csv(sep=separator, quoting=quoting, index=False)
    path = tmp_path_factory.mktemp("dialect") / "trips.csv"
    path.write_text(title + text, "utf-8")
    try:
        found = cl.mnl(FORMULA, read(path, decimal=marks[0] if told else None))
    except cl.ChoiceError as error:
        assert not told and "decimal=" in str(error) and "thousands=" in str(error)
        assert digits == 3 or (digits == 0 and marks[1] in ".,")  # only those can be ambiguous
    else:
        assert_same_fit(found, fit(trips))


@pytest.mark.parametrize(("separator", "decimal", "thousands"), [("\t", ",", "."), (",", ".", ",")])
def test_another_column_does_not_settle_the_marks(trips, tmp_path, separator, decimal, thousands):
    trips["cost"] = (200 * trips["cost"]).round()
    costs, times = (written(trips[x], n, decimal, thousands) for x, n in [("cost", 0), ("time", 1)])
    path = tmp_path / "trips.csv"
    table = trips.assign(cost=costs, time=times, unused="1,3").astype({"income": int})
    table.to_csv(path, sep=separator, index=False)
    with pytest.raises(cl.ChoiceError, match=r"`cost`.*decimal=.*thousands="):
        fit(path)
    told = fit(path, thousands=thousands)
    assert_same_fit(told, fit(trips))
    told.save(tmp_path / "fit")
    np.testing.assert_allclose(cl.load(tmp_path / "fit").predict(path), fit(trips).predict())


@pytest.mark.parametrize("code", [-1, -9, -99, 999, 99999])
@pytest.mark.parametrize("is_wide", [False, True])
def test_a_code_for_missing_is_refused_until_it_is_named(trips, code, is_wide):
    gone = trips["id"] % 20 == 3
    table = trips.assign(income=trips["income"].mask(gone, code))
    table, read = (widen(table), wide) if is_wide else (table, long)
    with pytest.raises(cl.ChoiceError, match=rf"`income`.*missing=\[{code}\]"):
        cl.mnl(FORMULA, read(table))
    with pytest.raises(cl.ChoiceError, match=r"blank.*drop_incomplete"):
        cl.mnl(FORMULA, read(table, missing=[code]))
    complete = cl.mnl(FORMULA, read(table, missing=[code], drop_incomplete=True))
    assert_same_fit(complete, fit(trips[~gone]))
    assert "30 with blank `income`" in str(complete)
    assert len(complete.predict(table)) == 570
    assert cl.mnl(FORMULA, read(table, missing=[])).nobs == 600
    with pytest.raises(cl.ChoiceError, match="missing="):
        cl.mnl(FORMULA, read(table.dropna().query(f"income != {code}"))).predict(table)


@pytest.mark.parametrize(
    "values",
    [
        [-1, 1],
        [-1, 0, 1],
        [-2, -1, 0, 1, 2],
        [19, 29, 49, 99],
        [*range(1, 10)],
        [49, 99],
        [0, 99],
        [-1, 0, 1, 2],
        [-2, 0, 2, 4],
        [*range(-5, 30)],
    ],
)
def test_ordinary_values_are_not_taken_for_codes(trips, values):
    table = trips.assign(x=np.random.default_rng(0).choice(values, len(trips)))
    assert cl.mnl("x", long(table)).nobs == 600


def test_only_the_columns_that_a_model_reads_cost_cases(trips):
    table = trips.assign(income=trips["income"].mask(trips["id"] < 7))
    table.loc[table["id"] == 50, "chosen"] = 0
    data = long(table, drop_incomplete=True)
    assert data.dropped.to_dict() == {"no choice in `chosen`": 1}
    assert cl.mnl("cost", data).nobs == 599
    assert cl.nested(FORMULA, data, {"public": ["bus", "rail"]}).nobs == 592
    assert cl.lmnl("cost", data, learn="income", method="joint", epochs=1).nobs == 592


def test_a_choice_of_minus_one_is_no_alternative(trips):
    table = widen(trips).assign(mode=lambda t: t["mode"].map({"bus": 0, "car": 1, "rail": 2}))
    table.loc[:9, "mode"] = -1
    with pytest.raises(cl.ChoiceError, match=r"-1.*`mode`.*missing="):
        wide(table)
    data = wide(table, missing=[-1], drop_incomplete=True)
    assert (data.alts, len(data)) == ([0, 1, 2], 590)


QUANTITIES = {
    "units": lambda minutes: [f"{x} min" for x in minutes],
    "clock": lambda minutes: [f"{x // 60}:{x % 60:02}" for x in minutes],
    "money": lambda minutes: [f"${x}" for x in minutes],
    "phrase": lambda minutes: [f"₩{x} per month" for x in minutes],
    "rough": lambda minutes: [f"~{x}" for x in minutes],
    "per cent": lambda minutes: [f"{x}%" for x in minutes],
    "timedelta": lambda minutes: pd.to_timedelta(minutes, unit="min"),
}


@pytest.mark.parametrize("form", QUANTITIES)
def test_quantities_in_disguise_do_not_become_dummies(trips, form):
    minutes = (trips["time"] // 25 * 25).astype(int)
    table = trips.assign(time=QUANTITIES[form](minutes))
    with pytest.raises(cl.ChoiceError, match=r"`time`.*C\(time\)"):
        fit(table)
    with pytest.raises(cl.ChoiceError, match="`time`"):
        cl.lmnl("cost", long(table), learn="time")
    with pytest.raises(cl.ChoiceError, match="`time`"):
        Encoding.of(table[["time"]], 4)
    with pytest.raises(cl.ChoiceError, match="`time`"):
        fit(trips).predict(table)
    dummies = cl.mnl("C(time)", long(table))
    assert dummies.llf == pytest.approx(cl.mnl("C(time)", long(trips.assign(time=minutes))).llf)


def test_a_category_keeps_its_meaning_when_its_type_changes(trips):
    codes = trips["zone"].map({"east": 1, "north": 2, "west": 3})
    fitted = cl.mnl("cost | zone", long(trips.assign(zone=codes.astype("category"))))
    for zones in (codes, codes.astype(float), codes.astype(str)):
        np.testing.assert_allclose(fitted.predict(trips.assign(zone=zones)), fitted.predict())
    with pytest.raises(cl.ChoiceError, match=r"`east`.*text"):
        fit(trips).predict(trips.assign(income="east"))


@pytest.mark.parametrize("mangle", ["{:.5E}".format, lambda id: str(id // 1000 * 1000), float])
def test_ids_that_a_spreadsheet_has_rounded_are_refused(trips, tmp_path, mangle):
    table = trips.assign(person=[mangle(123456789012345678 + 701 * p) for p in trips["person"]])
    table.to_csv(tmp_path / "t.csv", index=False)
    for source in (table, tmp_path / "t.csv"):
        with pytest.raises(cl.ChoiceError, match="`person` holds ids"):
            long(source, person="person")


@pytest.mark.parametrize(
    "codes", [(77, 88, 99), (88,), (96, 97, 98, 99), (666, 999), (99.9,), (-99.9,), (-5, -4, -1)]
)
def test_the_codes_of_survey_programs_are_known(trips, codes):
    rng = np.random.default_rng(0)
    score = np.where(rng.random(600) < 0.1, rng.choice(codes, 600), rng.integers(11, size=600))
    with pytest.raises(cl.ChoiceError, match="missing="):
        cl.mnl("cost | score", long(trips.assign(score=score.repeat(3))))
    with pytest.raises(cl.ChoiceError, match="missing="):
        cl.mnl("cost | C(score)", long(trips.assign(score=score.repeat(3))))


def test_each_alternatives_values_are_judged_by_themselves(trips):
    trips["time"] *= np.where(trips["mode"] == "rail", 3, 1)
    trips.loc[(trips["mode"] == "car") & (trips["id"] < 30), "time"] = 99
    for data in (long(trips), wide(widen(trips), missing={"time.bus": []})):
        with pytest.raises(cl.ChoiceError, match=r"99 in .*alternative car"):
            cl.mnl("time", data)
    assert cl.mnl("time", wide(widen(trips), missing={"time.car": []})).nobs == 600


def test_one_old_chooser_and_a_discount_are_no_codes(trips):
    table = trips.assign(age=(18 + trips["id"] % 70).mask(trips["id"] == 0, 97))
    fit = cl.mnl("cost | age", long(table))
    discounted = table.assign(cost=(table["cost"] - 2).mask(table.index == 0, -1))
    assert fit.shares(discounted).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "labels",
    [
        ["18 to 24", "25 to 34", "35 to 44"],
        ["18-24", "25-34", "65+"],
        ["$10k to $20k", "$20k to $30k", "over $30k"],
        ["Brand 1", "Brand 2", "Brand 3"],
        ["1 Low", "2 Medium", "3 High"],
        ["4th grade", "5th grade", "6th grade"],
    ],
)
def test_bands_and_numbered_names_are_categories(trips, labels):
    table = trips.assign(band=np.array(labels)[trips["id"] % 3])
    assert len(cl.mnl("0 | band", long(table)).params) == 6


def test_labels_in_digits_match_between_a_file_and_a_dataframe(trips, tmp_path):
    modes = trips["mode"].map({"bus": "001", "car": "002", "rail": "010"})
    zones = trips["zone"].map({"east": "02139", "north": "10001", "west": "00501"})
    table, path = trips.assign(mode=modes, zone=zones), tmp_path / "t.csv"
    table.to_csv(path, index=False)
    formula = "cost + only(income, '002') + I(time * (zone == '02139')) | C(zone)"
    fits = [cl.nested(formula, long(x), {"public": ["001", "010"]}) for x in (table, path)]
    for fitted in fits:
        for new in (table, path):
            np.testing.assert_allclose(fitted.predict(new), fits[0].predict(), 1e-6)


def test_recoded_labels_are_refused_in_a_comparison_too(trips):
    fitted = cl.mnl("cost + I(cost * (zone == 'north'))", long(trips))
    with pytest.raises(cl.ChoiceError, match="`zone` holds `e`"):
        fitted.predict(trips.assign(zone=trips["zone"].str[0]))


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_na_may_be_a_region(trips, tmp_path, name):
    table, path = trips.replace({"north": "NA"}), tmp_path / name
    (table.to_csv if name == "t.csv" else table.to_excel)(path, index=False)
    with pytest.raises(cl.ChoiceError, match=r"`zone`.*blank"):
        cl.mnl("0 | zone", long(path))
    assert "zone[NA]:car" in cl.mnl("0 | zone", long(path, missing={"zone": []})).params


def test_an_id_that_equals_a_code_is_kept(trips):
    data = cl.ChoiceData.from_long(trips, person="person", missing=[99])
    assert 99 in data.cases and data.table["person"].eq(99).any()


def test_cases_with_several_ids_are_sorted_by_the_first(trips):
    data = cl.ChoiceData.from_long(trips.assign(task=trips["id"] % 3), case=["person", "task"])
    assert data.cases[:4].tolist() == [(0, 0), (0, 1), (0, 2), (1, 0)]
