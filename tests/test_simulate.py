"""The simulated worlds are what their docstrings say."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.simulate.house_drawing import draw_house
from PIL import Image
from scipy import ndimage


def assert_recovered(fit, truth):
    truth = pd.Series(truth)
    assert ((fit.params[truth.index] - truth).abs() < 3.5 * fit.bse[truth.index]).all()


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return cl.simulate.house_pictures(tmp_path_factory.mktemp("houses"), 300, visible=0.5)


def test_purchases_follow_their_truth_once_the_pull_is_known():
    data = cl.simulate.confounded(8000, alts=3, cases_a_person=4)
    maturity = (data.table["age"] - 45) / 25
    data = data.assign(wave=np.cos(1.5 * data.table["style"]), maturity=maturity)
    fit = cl.mnl("price + quality + wave + style:maturity | I(maturity**2)", data)
    assert_recovered(fit, {**data.truth, "wave": 1})
    assert cl.mnl("price + quality + style | age", data).params["price"] > -0.7


def test_a_person_meets_their_first_offers_again_and_answers_as_before():
    data = cl.simulate.confounded(2000, cases_a_person=2)
    prices = data.wide("price")["p1"].to_numpy()
    repeated = prices[::2] == prices[1::2]
    assert repeated.mean() == pytest.approx(0.5, abs=0.05)
    assert (data.choices[::2] == data.choices[1::2])[repeated].all()


@pytest.mark.parametrize("design", ["within pictures", "catalogue", "shown once"])
def test_listings_follow_their_design(photos, design):
    data = cl.simulate.listings(photos, design, 3000)
    showings = data.table.groupby("photo")["price"]
    assert (showings.size().max() > 1) == (design != "shown once")
    assert (showings.nunique().max() > 1) == (design == "within pictures")
    assert_recovered(cl.mnl("price + rating + quality", data), {**data.truth, "quality": 1})


def test_a_picture_shows_its_share_of_the_quality(photos):
    lawns = [np.asarray(Image.open(path))[70:, :, 0] for path in photos["photo"]]
    redness = np.median(lawns, axis=(1, 2))
    assert np.corrcoef(redness, photos["quality"])[0, 1] ** 2 == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("windows", [1, 4, 6])
def test_a_house_has_as_many_windows_as_asked(windows):
    pixels = np.asarray(draw_house(windows, 0.0, np.random.default_rng(0))).astype(int)
    is_glass = (pixels[..., 0] < 90) & (pixels[..., 2] > 110)
    assert ndimage.label(is_glass)[1] == windows
