"""The detector, its heat maps, and the masks made from them. All pictures are simulated."""

from dataclasses import replace

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import torch
from choicelens.data.images import ImageFiles
from choicelens.erasure.detector import heat_of_highest, train_detector
from choicelens.erasure.locator import Locator
from choicelens.erasure.masks import HOT_ABOVE, Masker, MaskSettings
from choicelens.nets.devices import Run

CASES, SIDE = 400, 16
QUICK = {"steps": 300, "progress": False}


@pytest.fixture(scope="module")
def dotted():
    """Each picture has `dots` - 10 yellow dots in its top half. A fifth of the cases lack `c`."""
    rng = np.random.default_rng(0)
    counts = rng.integers(4, size=3 * CASES)
    pixels = rng.integers(60, 70, (3 * CASES, SIDE, SIDE, 3), dtype=np.uint8)
    for picture, count in zip(pixels, counts, strict=True):
        for place in rng.permutation(8)[:count]:
            top, left = 4 * np.array(divmod(place, 4))
            picture[top : top + 3, left : left + 3] = (240, 240, 40)
    table = pd.DataFrame({"id": np.arange(CASES).repeat(3), "alt": ["a", "b", "c"] * CASES})
    table = table.assign(chosen=table["alt"] == "a", dots=counts + 10, noise=rng.random(3 * CASES))
    offered = (table["alt"] != "c") | (table["id"] % 5 > 0)
    data = cl.ChoiceData.from_long(table[offered], "id", "alt", "chosen")
    return replace(data, images=ImageFiles(pixels, np.arange(3 * CASES).reshape(CASES, 3)))


def sparse_maps(name, data, seed=0):
    """The pictures with the most of a variable, and their heat as an audit would find it."""
    targets = {name: data.wide(name).fillna(0).to_numpy()}
    run = Run(torch.device("cpu"), seed, progress=False)
    trained = train_detector(targets, data, run, QUICK["steps"], sparse=True)
    return heat_of_highest(trained, targets, data, CASES, "cam")[name]


def as_one_scene(data):
    scenes = np.concatenate(data.images.pixels(np.arange(CASES)).swapaxes(0, 1), axis=2)
    return replace(data, images=ImageFiles(scenes, np.arange(CASES)[:, None]))


@pytest.mark.parametrize("layout", [lambda data: data, as_one_scene], ids=["each", "scene"])
def test_a_detector_counts_in_new_pictures(dotted, layout):
    train, test = layout(dotted).split(0.25)
    reader = cl.detector("dots", train, **QUICK)
    truth = test.table.set_index(["id", "alt"])["dots"]
    read = reader.predict(test)["dots"]
    assert len(read) == len(truth)
    np.testing.assert_allclose(read[truth.index], truth, atol=0.4)
    assert reader.exact(test).all()
    # One wrong number spoils its case, and no other.
    first = test.table["id"].iloc[0]
    wrong = (test.table["id"] == first) & (test.table["alt"] == "b")
    exact = reader.exact(test.assign(dots=test.table["dots"] + wrong))
    assert exact.index[~exact].tolist() == [first]


def test_a_detector_reads_what_shows_in_the_whole_picture(dotted):
    levels = np.nan_to_num(dotted.wide("dots").to_numpy(float), nan=10).ravel() - 10
    pixels = np.tile(np.uint8(40 + 30 * levels)[:, None, None, None], (1, SIDE, SIDE, 3))
    train, test = replace(dotted, images=replace(dotted.images, decoded=pixels)).split(0.25)
    assert cl.detector("dots", train, **QUICK).exact(test).all()


@pytest.mark.parametrize("seed", range(3))
def test_sparse_maps_are_hot_on_the_things_counted_and_cold_where_none_can_be(dotted, seed):
    pictures, heat = sparse_maps("dots", dotted, seed)
    is_dot = pictures[:, ::4, ::4, 0] > 200
    assert is_dot[:5].sum(axis=(1, 2)).tolist() == [3] * 5
    # A gap between dots may be hot too, since it tells the count. No cell of the last row sees
    # a place that can hold a dot.
    assert (heat[is_dot] > HOT_ABOVE).mean() > 0.5 and heat[:, 3].max() < 0.1
    assert np.median(heat.max(axis=(1, 2))) == pytest.approx(1, abs=0.4)


def test_no_map_is_made_of_what_the_pictures_do_not_show(dotted):
    with pytest.raises(cl.ChoiceError, match="pictures that shows `noise`"):
        sparse_maps("noise", dotted)


def test_grad_cam_is_what_autograd_gives():
    torch.manual_seed(0)
    locator = Locator(["x", "y"], 1)
    locator.peaks.copy_(torch.tensor([[1.0, 1.0], [2.0, 4.0]]))
    pixels = torch.randint(256, (3, 12, 20, 3), dtype=torch.uint8)
    features = locator.features(pixels).detach().requires_grad_()
    maps = locator.maps(features)
    expected = torch.zeros(3, 3, 5, 2)
    for sign, variable in np.ndindex(2, 2):
        score = maps[..., sign, variable].sum()
        (gradient,) = torch.autograd.grad(score, features, retain_graph=True)
        # Equations 1 and 2 of Selvaraju et al. (2017).
        importance = gradient.mean(dim=(1, 2), keepdim=True)
        expected[..., variable] += (importance * features).sum(dim=-1).relu().detach()
    assert expected.amax(dim=(0, 1, 2)).min() > 1e-3
    torch.testing.assert_close(locator.heat(pixels, "gradcam"), expected / locator.peaks[1])


class HotOnRed(Locator):
    """Its heat is one on each pure red pixel, and zero elsewhere."""

    def heat(self, pixels, kind):
        return (pixels[..., :1] == 255).float()


def walls():
    """Grey pictures. The first four have a half-red bar, and the first also a blue square."""
    pictures = np.full((20, 40, 40, 3), 90, np.uint8)
    pictures[:4, 4:6, 4:12] = (0, 200, 0)
    pictures[:4, 4:6, 4:8] = (255, 0, 0)
    pictures[0, 30:34, 30:34] = (0, 0, 200)
    return pictures


@pytest.mark.parametrize(
    ("masking", "rows", "columns", "masked"),
    [
        (MaskSettings("black", 2, common=False), slice(2, 8), slice(2, 10), 4),
        (MaskSettings("black", 1, common=True), slice(3, 7), slice(3, 9), 20),
        (MaskSettings("black", 1, common=False, objects=True), slice(3, 7), slice(3, 13), 4),
    ],
    ids=["margin", "common", "objects"],
)
def test_a_mask_covers_what_its_settings_say(masking, rows, columns, masked):
    masker = Masker(HotOnRed(["red"], 1), masking, [40, 40, 3])
    share = masker.fit(ImageFiles(walls(), np.arange(20)[:, None]), 20)
    expected = np.zeros((20, 40, 40))
    expected[:masked, rows, columns] = 1
    np.testing.assert_array_equal(masker.masks(walls(), None), expected)
    assert share == pytest.approx(expected.mean())
    assert masker.has_backdrop and (masker.backdrop == 90).all()
