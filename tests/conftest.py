from decimal import Decimal

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.paths import data_folder
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")

MODES = ["bus", "car", "rail"]


def make_trips(n=600, seed=0):
    """A long table of simulated trips."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": np.arange(n).repeat(3),
            "person": (np.arange(n) // 3).repeat(3),
            "mode": MODES * n,
            "cost": rng.uniform(1, 9, 3 * n).round(2),
            "time": rng.uniform(10, 60, 3 * n).round(1),
            "income": rng.uniform(20, 90, n).round().repeat(3),
            "zone": rng.choice(["east", "north", "west"], n).repeat(3),
            "w": rng.integers(1, 4, n).repeat(3),
        }
    )
    car = table["mode"] == "car"
    utility = -0.3 * table["cost"] - 0.04 * table["time"] + 0.01 * table["income"] * car
    utility += rng.gumbel(size=3 * n)
    return table.assign(
        chosen=(utility == utility.groupby(table["id"]).transform("max")).astype(int)
    )


def widen(trips):
    wide = trips.pivot(index="id", columns="mode", values=["cost", "time"])
    wide.columns = [".".join(pair) for pair in wide.columns]
    return wide.join(trips[trips["chosen"] == 1].set_index("id")[["mode", "income", "w", "person"]])


def assert_same_fit(one, other, rtol=1e-7):
    assert sorted(one.params.index) == sorted(other.params.index)
    np.testing.assert_allclose(one.params, other.params[one.params.index], rtol, 1e-10)
    np.testing.assert_allclose(one.bse, other.bse[one.params.index], max(rtol, 1e-5))
    assert one.llf == pytest.approx(other.llf, rel=1e-9)


def assert_digits(value, published, units=0.5):
    last_digit = 10.0 ** Decimal(published).as_tuple().exponent
    assert value == pytest.approx(float(published), abs=units * last_digit)


def assert_table(published, *columns, units=0.5):
    for name, figures in published.items():
        for column, figure in zip(columns, figures.split(), strict=True):
            assert_digits(column[name], figure, units)


def make_catalogue(n, offered, ids, seed=0):
    """A long table of simulated choices among a few items each, out of many."""
    rng = np.random.default_rng(seed)
    items = np.array([rng.choice(ids, offered, replace=False) for _ in range(n)])
    price, rating = rng.normal(size=(2, n, offered))
    best = (0.5 * rating - price + rng.gumbel(size=(n, offered))).argmax(axis=1)
    columns = {"id": np.arange(n).repeat(offered), "place": np.tile(np.arange(offered), n)}
    columns |= {"item": items.ravel(), "price": price.ravel(), "rating": rating.ravel()}
    return pd.DataFrame(columns).assign(chosen=lambda t: 1 * (t["place"] == best[t["id"]]))


def needs(name):
    """Skip a test, and say why, unless a real data file is at hand."""
    reason = f"real data: {name} is not in the folder that CHOICELENS_DATA names"
    return pytest.mark.skipif(not (data_folder() / name).exists(), reason=reason)


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    """No test reads or writes the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHOICELENS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def weights():
    """Skip a test, and say why, unless the default backbone's weights can be had."""
    from choicelens.hybrid.recipes import PHOTOGRAPHS
    from choicelens.nets.timm_models import timm_model

    try:
        timm_model(PHOTOGRAPHS["backbone"], pretrained=True)
    except cl.ChoiceError:
        pytest.skip(f"pretrained weights: {PHOTOGRAPHS['backbone']} cannot be downloaded")


@pytest.fixture
def trips():
    return make_trips()
