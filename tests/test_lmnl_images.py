"""Images of a world that has nothing to do with dilemmas, and then a few scenes."""

import subprocess
import sys

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import torch
from choicelens.hybrid.heads import divergence
from choicelens.hybrid.projection import selective_least_squares
from choicelens.nets import backbones, picture_inputs
from choicelens.nets.architecture import Architecture
from choicelens.nets.backbones import LargeBackbone
from choicelens.nets.compact import CompactBackbone
from conftest import needs
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

LISTED = [name for name in cl.datasets.VARIABLES if name != "Man"]


@pytest.fixture
def no_download(monkeypatch):
    """Random weights stand in for those of a pretrained backbone."""
    create = backbones.timm_model
    monkeypatch.setattr(backbones, "timm_model", lambda name, **_: create(name, pretrained=False))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Simulated: redness pleases and goes with price; greenness shows `size`, which is listed."""
    folder, rng, n = tmp_path_factory.mktemp("shop"), np.random.default_rng(0), 1500
    red, size = rng.random((2, 300))
    for i in range(300):
        pixels = np.array([200 * red[i], 200 * size[i], 90]) + rng.uniform(
            0, 50, (20 + i % 9, 24, 3)
        )
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{i}.{['png', 'jpg'][i % 2]}")
    item = rng.integers(300, size=2 * n)
    table = pd.DataFrame({"id": np.arange(n).repeat(2), "mode": ["a", "b"] * n, "size": size[item]})
    table["photo"] = [f"{i}.{['png', 'jpg'][i % 2]}" for i in item]
    table["price"] = 2 * red[item] + rng.normal(0, 0.7, 2 * n)
    utility = -table["price"] + table["size"] + 4 * red[item] + rng.gumbel(size=2 * n)
    table["chosen"] = utility == utility.groupby(table["id"]).transform("max")
    table.to_csv(folder / "shop.csv", index=False)
    return folder / "shop.csv"


def test_a_picture_for_each_alternative(shop, tmp_path):
    data = cl.ChoiceData.from_long(shop, image="photo")
    fit = cl.lmnl("price + size", data, backbone="compact", check_every=20, patience=3)
    assert fit.identified.to_dict() == {"price": True, "size": False}
    assert abs(fit.params["price"] + 1) < 3.5 * fit.bse["price"]
    assert cl.mnl("price + size", data).params["price"] > -0.4
    fit.save(tmp_path)
    code = "import sys, choicelens as cl; print(cl.load(sys.argv[1]).score(sys.argv[2])['llf'])"
    printed = subprocess.run(
        [sys.executable, "-c", code, tmp_path, shop], capture_output=True, check=True
    )
    assert float(printed.stdout) == pytest.approx(fit.score()["llf"])


def test_one_file_for_a_whole_case_is_a_scene(tmp_path):
    for side in range(2):
        Image.fromarray(np.uint8(255 * (np.indices((32, 32))[1] // 16 == side))).save(
            tmp_path / f"{side}.png"
        )
    rng = np.random.default_rng(0)
    lit = rng.integers(2, size=400)
    table = pd.DataFrame({"scene": [tmp_path / f"{side}.png" for side in lit]})
    table["pick"] = np.where(rng.random(400) < 0.9, lit, 1 - lit)
    data = cl.ChoiceData.from_wide(table, "pick", image="scene")
    assert cl.lmnl("1", data, method="joint", epochs=8).score()["accuracy"] > 0.85


def test_every_unreadable_image_is_listed(shop):
    table = pd.read_csv(shop).assign(photo=lambda t: [shop.parent / name for name in t["photo"]])
    table.loc[[3, 8], "photo"] = [shop.parent / "gone.png", shop]
    with pytest.raises(cl.ChoiceError, match=r"(?s)(?=.*gone\.png)(?=.*shop\.csv)"):
        cl.ChoiceData.from_long(table, image="photo")


@pytest.mark.parametrize(
    "options",
    [
        {"backbone": "resnet18"},
        {"backbone": "test_vit"},
        {"frozen": True},
        {"backbone": "mobilenetv3_small_050", "bfloat16": False},
        {"backbone": "resnet18", "profile": "paper"},
    ],
)
def test_other_backbones_train_and_reload(tmp_path, no_download, options):
    shown = cl.scenes.render(cl.simulate.moral_machine(64), width=80)
    fit = cl.lmnl("CrossingSignal", shown, method="joint", epochs=2, **options)
    without_pictures = cl.scenes.render(shown, hide=["Man", *LISTED], width=80)
    assert not np.allclose(fit.predict(), fit.predict(without_pictures), rtol=0, atol=1e-7)
    fit.save(tmp_path)
    np.testing.assert_allclose(cl.load(tmp_path).predict(shown), fit.predict(), atol=1e-6)
    with pytest.raises(cl.ChoiceError, match="shape"):
        fit.predict(cl.scenes.render(shown))


@given(st.integers(1, 3), st.integers(16, 45), st.integers(16, 45), st.floats(0, 0.02))
def test_skipping_the_backdrop_equals_plain_convolutions(views, height, width, changed):
    torch.manual_seed(height)
    pixels = torch.randint(256, (1, views, height, width, 3), dtype=torch.uint8).repeat(
        5, 1, 1, 1, 1
    )
    pixels[torch.rand(pixels.shape) < changed] += 1
    backbone = CompactBackbone(
        Architecture(shift=0), [views, height, width, 3], pixels, scene=views == 1
    ).eval()
    padded = torch.nn.functional.pad(pixels, (0, 0, 0, -width % 8, 0, -height % 8)).flatten(0, 1)
    maps = ((padded - backbone.colours[0, :3]) / backbone.colours[1, :3]).permute(0, 3, 1, 2)
    for layer, side in zip(backbone.layers, (4, 2, 1), strict=True):
        kernel = layer.weight.unflatten(1, (side, side, -1)).permute(0, 3, 1, 2)
        maps = torch.nn.functional.conv2d(maps, kernel, layer.bias, side).relu()
    # A scene has 4 by 4 cells, and a block belongs to the one in which its first pixel lies.
    side = 4 if views == 1 else 1
    totals = torch.zeros(len(maps), side, side, maps.shape[1])
    for row, column in np.ndindex(maps.shape[2:]):
        totals[:, 8 * row * side // height, 8 * column * side // width] += maps[:, :, row, column]
    known = totals.flatten(1) * side**2 / maps[0, 0].numel()
    torch.testing.assert_close(backbone(pixels).flatten(0, 1), known, rtol=1e-4, atol=1e-5)


def test_a_frozen_backbone_sees_each_picture_once(shop, no_download, monkeypatch):
    seen, forward = [], LargeBackbone.forward
    monkeypatch.setattr(LargeBackbone, "forward", lambda s, x: seen.append(len(x)) or forward(s, x))
    data = cl.ChoiceData.from_long(shop, image="photo", image_size=32)
    fit = cl.lmnl("price", data, frozen=True, method="joint")
    assert sum(seen) == 300 + 1  # and a blank one, for the width
    assert abs(fit.params["price"] + 1) < 3.5 * fit.bse["price"]


@pytest.mark.parametrize("method", ["latent", "vae"])
def test_the_baselines_detect_and_reload(shop, tmp_path, method):
    data = cl.ChoiceData.from_long(shop, image="photo", image_size=16)
    fit = cl.lmnl("price + size", data, method=method)
    assert fit.revealed["size"] > 0.9 and fit.revealed["price"] < 0.6
    assert fit.llf > cl.mnl("price + size", data).llf + 50
    assert fit.score()["llf"] == pytest.approx(fit.llf, rel=1e-5)
    fit.save(tmp_path)
    np.testing.assert_allclose(cl.load(tmp_path).predict(data), fit.predict(), atol=1e-6)


def test_the_kl_has_the_right_sign():
    mean, log_spread = torch.linspace(-2, 1, 12).view(2, 2, 3)
    known = (mean**2 + (2 * log_spread).exp() - 1) / 2 - log_spread  # Kingma and Welling (2014)
    torch.testing.assert_close(divergence(mean, log_spread), known.sum(dim=-1))


def test_an_unknown_backbone():
    with pytest.raises(cl.ChoiceError, match=r"no backbone or folder `resnet180`\. Did you mean"):
        cl.lmnl(
            "CrossingSignal", cl.scenes.render(cl.simulate.moral_machine(200)), backbone="resnet180"
        )


def test_scenes_too_many_to_cache_give_the_same_fit(monkeypatch):
    shown = cl.scenes.render(cl.simulate.moral_machine(200))
    cached = cl.lmnl("CrossingSignal", shown, method="joint", epochs=1)
    monkeypatch.setattr(picture_inputs, "CACHE_BYTES", 0)
    assert cl.lmnl("CrossingSignal", shown, method="joint", epochs=1).llf == cached.llf


@needs("moral_machine_us_sample.csv.gz")
def test_inpainting_recovers_the_real_coefficients():
    train, test = cl.scenes.render(cl.datasets.moral_machine(), hide=LISTED).split(0.25)
    full, fit = cl.mnl(" + ".join(cl.datasets.VARIABLES), train), cl.lmnl(" + ".join(LISTED), train)
    # The stored median is far below this bound, which has to hold for one fit on any machine.
    assert cl.ratio_error(fit, full) < 0.18
    assert abs(fit.score(test)["loss"] - full.score(test)["loss"]) < 0.005


@pytest.mark.parametrize("variables", [1, 2, 9, 10, 20])
def test_the_control_keeps_the_directions_that_predict_x_and_no_others(variables):
    torch.manual_seed(0)
    axes = torch.linalg.qr(torch.randn(500, 6 + variables).double()).Q
    rows, noise = axes[:, :6] * torch.arange(10, 16), axes[:, 6:] * 500**0.5
    # In standard errors: one strong direction, and the others as chance would have them.
    x = noise + axes[:, :6] @ torch.tensor([1, 9, 1, 1, 1, 1.0]).double()[:, None]
    known = rows[:, :2] @ torch.linalg.lstsq(rows[:, :2], x).solution
    torch.testing.assert_close(rows @ selective_least_squares(rows, x, [1, 2, 3], 500), known)
