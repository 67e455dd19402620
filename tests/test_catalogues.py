"""Choice sets that are drawn from thousands of ids."""

import tracemalloc

import choicelens as cl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from choicelens.data import slots
from conftest import assert_same_fit, make_catalogue
from PIL import Image

long = cl.ChoiceData.from_long


def peak_bytes(work):
    tracemalloc.start()
    result = work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return result, peak


def test_memory_follows_the_rows():
    table = make_catalogue(20_000, 20, 5000)

    def analyse(alt):
        fit = cl.mnl("price + rating | 0", long(table, alt=alt))
        assert fit.shares().sum() == pytest.approx(1)
        assert fit.predict().loc[7].sum() == pytest.approx(1)
        assert fit.score()["llf"] == pytest.approx(fit.llf)
        return fit

    (renumbered, least), (by_id, used) = (
        peak_bytes(lambda x=x: analyse(x)) for x in ("place", "item")
    )
    assert_same_fit(by_id, renumbered)
    assert used < 2 * least
    assert len(repr(by_id.data)) < 200
    with pytest.raises(cl.ChoiceError, match=r"limit.*`\| 0`"):
        cl.mnl("price", by_id.data)


def test_packed_rows_give_what_a_slot_for_each_alternative_gives(monkeypatch):
    table = make_catalogue(2500, 6, 40).assign(
        age=lambda t: t["id"] % 7, w=lambda t: 1 + t["id"] % 3
    )
    table = table[(table["chosen"] == 1) | (table.index % 5 > 0)]
    nests = {"low": range(15), "high": range(25, 40)}

    def results():
        data = long(table, alt="item", weight="w", weight_kind="frequency")
        plain = cl.mnl("price | 1 | rating", data)
        nested = cl.nested("price + only(rating, 1, 2, 3) | age", data, nests, cov="robust")
        tests = (
            cl.hausman_mcfadden(plain, [0, 7]),
            cl.lr_test(cl.mnl("price + rating", data), plain),
        )
        found = [data.shares(), data.wide("price"), data.without(3).shares(), *tests]
        for fit in (plain, nested):
            found += [fit.params, fit.bse, fit.predict(remove=[5]), fit.elasticities("price")]
            found += [fit.shares(data.assign_for(9, price=0), like={4: 2}), fit.score()]
        return data.packed is not None, found

    was_packed, packed = results()
    monkeypatch.setattr(slots, "PACK_FROM_ALTERNATIVES", 100)
    is_packed, unpacked = results()
    assert was_packed and not is_packed
    for ours, expected in zip(packed, unpacked, strict=True):
        assert ours.index.equals(expected.index)
        np.testing.assert_allclose(ours, expected, 1e-5, 1e-8)


def test_a_repeated_item_is_named():
    table = make_catalogue(50, 4, 500)
    table.loc[9, "item"] = table.loc[8, "item"]
    with pytest.raises(cl.ChoiceError, match="Case 2 has a duplicated row"):
        long(table, alt="item")


def test_a_catalogue_of_pictures_is_read_by_its_ids(tmp_path):
    rng, table = np.random.default_rng(0), make_catalogue(3000, 4, 1500)
    features = pd.DataFrame(rng.normal(size=(1500, 6))).rename_axis("item")
    quality = features[0].to_numpy()[table["item"]]
    table["price"] += 0.7 * quality
    utility = quality - table["price"] + rng.gumbel(size=len(table))
    table["chosen"] = utility == utility.groupby(table["id"]).transform("max")
    data = long(table, alt="item")
    fit = cl.lmnl("price", data, embeddings=features, progress=False)
    assert cl.mnl("price | 0", data).params["price"] > -0.6
    assert abs(fit.params["price"] + 1) < 3 * fit.bse["price"] < 0.15
    assert "catalogue, and have no constants" in str(fit)
    fit.save(tmp_path)
    np.testing.assert_allclose(cl.load(tmp_path).shares(table), fit.shares())
    assert fit.neural_term().mean().corr(features[0]) > 0.9


def test_a_catalogue_may_have_an_opt_out():
    table = make_catalogue(2000, 5, 800)
    rows = table[table["place"] > 0]  # those who chose the first place now take nothing
    data = long(rows, alt="item", opt_out="none")
    fit = cl.lmnl("price | 0", data, learn="rating", progress=False)
    plain = cl.mnl("price + rating | 0", data)
    assert abs(fit.params["price"] - plain.params["price"]) < fit.bse["price"]
    assert fit.shares()["none"] == pytest.approx(data.shares()["none"], abs=0.02)
    with_it, forced = fit.predict(rows), fit.predict(rows, remove=["none"])
    np.testing.assert_allclose(
        forced, with_it[forced.columns].div(1 - with_it["none"], axis=0), 1e-4
    )


def test_the_favourites_of_a_catalogue_include_what_is_withheld(tmp_path):
    rng, table = np.random.default_rng(0), make_catalogue(1500, 3, 200)
    stars = np.arange(200) % 5
    for item, count in enumerate(stars):
        picture = rng.integers(40, size=(16, 16, 3)) + 50 * count
        Image.fromarray(picture.astype(np.uint8)).save(tmp_path / f"{item}.png")
    table = table.assign(
        stars=stars[table["item"]], photo=[tmp_path / f"{x}.png" for x in table["item"]]
    )
    utility = 0.5 * table["stars"] - table["price"] + rng.gumbel(size=len(table))
    table["chosen"] = utility == utility.groupby(table["id"]).transform("max")
    data = long(table, alt="item", image="photo", image_size=16)
    for seed in range(3):
        fit = cl.lmnl("price + stars", data, backbone="compact", seed=seed, progress=False)
        assert fit.identified.tolist() == [True, False]
        assert np.corrcoef(fit.neural_term().mean(), stars)[0, 1] > 0.8
    cl.plots.favourites(fit, count=2)
    shown = [stars[int(ax.get_title().split(":")[0])] for ax in plt.gcf().axes]
    plt.close()
    assert min(shown[:2]) > max(shown[2:])


def test_an_opt_out_does_not_borrow_an_items_picture():
    table = make_catalogue(200, 4, 50).assign(photo=lambda t: t["item"])
    data = long(table[table["place"] > 0], alt="item", opt_out="none")
    features = pd.DataFrame(np.eye(50)).rename_axis("photo")
    with pytest.raises(cl.ChoiceError, match="`none` has no rows, and so no picture"):
        cl.lmnl("price | 0", data, embeddings=features)
