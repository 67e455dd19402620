"""Rankings, against the same choices taken apart by hand."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from conftest import assert_same_fit
from hypothesis import given
from hypothesis import strategies as st


def rankings(n=150, seed=0):
    """Simulated rankings of four items, by people who differ in their taste for x."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n, 4))
    utility = rng.normal(1, 1, (n, 1)) * x - z + rng.gumbel(size=(n, 4))
    columns = {"id": np.arange(n).repeat(4), "mode": [*"abcd"] * n, "x": x.ravel(), "z": z.ravel()}
    return pd.DataFrame(columns).assign(rank=1.0 + (-utility).argsort().argsort().ravel())


def read(table, **options):
    return cl.ChoiceData.from_long(table, rank="rank", **options)


def exploded(table, depth=3, **options):
    parts = [
        table[~(table["rank"] < stage)].assign(
            stage=stage, chosen=lambda t, s=stage: t["rank"] == s
        )
        for stage in range(1, depth + 1)
    ]
    return cl.ChoiceData.from_long(pd.concat(parts), ["id", "stage"], **options)


@given(depth=st.integers(1, 3), rest=st.sampled_from([np.nan, 4]), seed=st.integers(0, 9))
def test_a_ranking_is_a_series_of_choices(depth, rest, seed):
    table = rankings(seed=seed)
    table["rank"] = table["rank"].where(table["rank"] <= depth, rest)
    ours, theirs = cl.mnl("x + z", read(table)), cl.mnl("x + z", exploded(table, depth))
    assert_same_fit(ours, theirs)
    assert (ours.nobs, ours.llnull) == pytest.approx((150, theirs.llnull))
    assert ours.score()["llf"] == pytest.approx(ours.llf)


def test_robust_errors_take_a_ranking_as_one_observation():
    table = rankings()
    robust = cl.mnl("x + z", read(table), cov="robust")
    clustered = cl.mnl("x + z", exploded(table, person="id"))
    np.testing.assert_allclose(robust.bse, clustered.bse, rtol=0.01)


@pytest.mark.parametrize("person", [None, "person"])
def test_tastes_stay_with_a_ranking(person):
    table = rankings(300).assign(person=lambda t: t["id"] // 2)
    pair = read(table, person=person), exploded(table, person=person or "id")
    for model in (
        lambda data: cl.mixed("x + z", data, {"x": "normal"}, draws=64, cov="robust"),
        lambda data: cl.latent_class("x + z", data, vary="x", starts=3, cov="robust"),
    ):
        ours, theirs = map(model, pair)
        assert_same_fit(ours, theirs, 1e-4)
        np.testing.assert_allclose(ours.individual(), theirs.individual(), atol=1e-4)


def test_predictions_are_of_the_first_choice_and_need_no_ranks(tmp_path):
    table = rankings()
    table.to_csv(tmp_path / "ranks.csv", sep=";", decimal=",", index=False)
    fit = cl.mnl("x + z", read(tmp_path / "ranks.csv"))
    fit.save(tmp_path / "fit")
    predicted = cl.load(tmp_path / "fit").predict(table.drop(columns="rank"))
    np.testing.assert_allclose(predicted, fit.predict())
    assert predicted.shape == (150, 4) and "150 rankings" in str(fit)


def test_unavailable_rows_codes_and_unanswered_cases():
    table = rankings().assign(on=lambda t: (t["mode"] != "d") | (t["id"] % 2 == 0))
    expected = cl.mnl("x + z", read(table[table["on"] & (table["id"] != 7)]))
    table.loc[table["id"] == 7, "rank"] = 0
    data = read(table, available="on", missing={"rank": [0]}, drop_incomplete=True)
    assert_same_fit(cl.mnl("x + z", data), expected)
    assert data.dropped.to_dict() == {"no rank in `rank`": 1}


@pytest.mark.parametrize(
    ("ranks", "message"),
    [
        ([1, 1, 2, 3], "has a tie"),
        ([2, 2, 2, 2], "has a tie"),
        ([1, 2, 2, None], "has a tie"),
        ([0, 1, 2, 3], "with 1 for the best"),
        ([1, 2.5, 3, 4], "whole numbers"),
        ([1, None, None, 4], "skips a rank"),
        ([None] * 4, "has no rank"),
        ([1, 2, 3, "last"], "is text"),
    ],
)
def test_an_unclear_ranking_is_refused(ranks, message):
    table = rankings(3).astype({"rank": object})
    table.loc[table["id"] == 1, "rank"] = ranks
    with pytest.raises(cl.ChoiceError, match=message):
        read(table)


def test_what_cannot_use_rankings_says_so():
    table = rankings()
    for call, message in {
        lambda: cl.nested("x", read(table), {"n": ["a", "b"]}): "cannot use rankings",
        lambda: cl.lmnl("x", read(table), learn="z"): "cannot use rankings",
        lambda: cl.hausman_mcfadden(cl.mnl("x", read(table)), "a"): "no rankings",
        lambda: cl.mnl("rank", read(table)): "the choice itself",
        lambda: read(table, choice="z"): "not both",
        lambda: read(table, opt_out="none"): "no rank",
        lambda: cl.ChoiceData.from_wide(table, rank="rank"): "long table",
    }.items():
        with pytest.raises(cl.ChoiceError, match=message):
            call()
