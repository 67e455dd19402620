"""What replaces masked pixels does not depend on them."""

import json
from dataclasses import replace

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import torch
from choicelens.data.images import ImageFiles
from choicelens.erasure.erase import ATTEMPTS
from choicelens.erasure.eraser import Eraser
from choicelens.erasure.fills import GREY, filled, filled_as_in_0_1_0
from choicelens.erasure.locator import Locator
from choicelens.erasure.masks import MaskSettings
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

SIZE = 16
PAIR = cl.ChoiceData.from_wide(pd.DataFrame({"pick": [0, 1]}), "pick")
EVERY_PLAN = [plan for plans in ATTEMPTS.values() for plan in plans]
SPANS = {"start": slice(0, 6), "middle": slice(4, 11), "end": slice(9, SIZE), "all": slice(0, SIZE)}


def box(rows, columns):
    mask = np.zeros((SIZE, SIZE), np.uint8)
    mask[SPANS[rows], SPANS[columns]] = 1
    return mask


def twins(mask, seed):
    """Two pictures that differ only under the mask."""
    picture, noise = np.random.default_rng(seed).integers(256, size=(2, SIZE, SIZE, 3), dtype="u1")
    return np.stack([picture, np.where(mask[..., None], noise, picture)])


def eraser_of(plan, mask):
    """An eraser that finds nothing itself, and so gives every picture this mask."""
    eraser = Eraser(Locator(["x"], 1), plan, [SIZE, SIZE, 3])
    eraser.locator.peaks.fill_(torch.inf)
    eraser.always.copy_(torch.from_numpy(mask))
    eraser.backdrop.fill_(GREY)
    eraser.usual.fill_(GREY)
    return eraser


@pytest.mark.parametrize("plan", EVERY_PLAN, ids=lambda plan: f"{plan.fill}{plan.margin_pixels}")
@given(st.integers(0, 999), st.sampled_from([0, 0.1]), st.sampled_from([25, GREY]))
def test_an_erased_picture_does_not_depend_on_the_masked_pixels(plan, seed, speckle, usual):
    eraser = eraser_of(plan, box("all", "all"))
    eraser.usual.fill_(usual)  # with a low one, many pixels stand out from the backdrop
    specks = np.random.default_rng(seed).random((SIZE, SIZE)) < speckle
    for mask in (box(rows, columns) | specks for rows in SPANS for columns in SPANS):
        pictures = twins(mask, seed)
        one, other = eraser._filled(pictures.copy(), np.stack([mask, mask]))
        np.testing.assert_array_equal(one, other)
        np.testing.assert_array_equal(one[mask == 0], pictures[0][mask == 0])


@pytest.mark.parametrize("fill", ["flat", "inpaint"])
def test_the_fills_of_0_1_0_did_depend_on_them(fill):
    mask, grey = box("middle", "start"), np.full((SIZE, SIZE, 3), GREY, np.uint8)
    one, other = (filled_as_in_0_1_0(fill, picture, mask, grey, mask) for picture in twins(mask, 0))
    assert (one != other).any()


@pytest.mark.parametrize("fill", ["flat", "inpaint"])
@pytest.mark.parametrize("rows", ["start", "middle", "end"])
@pytest.mark.parametrize("columns", SPANS)
def test_a_hole_in_a_plain_wall_gets_the_walls_colour(fill, rows, columns):
    mask, wall = box(rows, columns), np.full((SIZE, SIZE, 3), (200, 90, 30), np.uint8)
    window = np.where(mask[..., None], np.uint8(255), wall)
    np.testing.assert_array_equal(filled(fill, window, mask, 0 * wall + GREY, mask), wall)


@pytest.mark.parametrize("fill", ["flat", "inpaint", "black"])
@pytest.mark.parametrize("shape", [(5, 4), (SIZE, SIZE), (90, 70)])
def test_nor_does_what_a_pretrained_backbone_reads_from_the_file(tmp_path, fill, shape):
    mask, paths = box("middle", "start"), [tmp_path / "one.png", tmp_path / "other.png"]
    for picture, path in zip(twins(mask, 0), paths, strict=True):
        Image.fromarray(picture).save(path)
    data = replace(PAIR, images=ImageFiles.read(paths, np.array([[0], [1]]), SIZE))
    erased = eraser_of(MaskSettings(fill, 1, common=True), mask)(data).images
    np.testing.assert_array_equal(*(erased.at_size(i, SIZE, lambda *_: shape) for i in range(2)))


def test_a_saved_eraser_keeps_its_kind_of_fill():
    settings = json.loads(json.dumps(eraser_of(EVERY_PLAN[0], box("all", "all")).settings()))
    assert Eraser.blank(settings).masking == EVERY_PLAN[0] and not EVERY_PLAN[0].as_in_0_1_0
    old = Eraser.blank(settings | {"plan": ["flat", 1, True, False, "cam"]})
    assert Eraser.blank(old.settings()).masking.as_in_0_1_0
