"""The default estimator on picture files: backbones, the cache, designs, and several pictures."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from choicelens.cli import main
from choicelens.nets.architecture import Architecture
from choicelens.nets.pretrained import Pretrained
from conftest import needs
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import save_file

FORMULA = "price + rating"
BRIEF = {"check_every": 10, "patience": 2, "progress": False}
COLUMNS = ("id", "listing", "chosen")


def local_backbone(folder, architecture, seed=0):
    """A tiny timm model, with random weights, saved as the hub would hold it."""
    torch.manual_seed(seed)
    model = timm.create_model(architecture)
    folder.mkdir()
    save_file(model.state_dict(), folder / "model.safetensors")
    config = {"architecture": architecture, "pretrained_cfg": model.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return local_backbone(tmp_path_factory.mktemp("weights") / "vit", "test_vit")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return cl.simulate.house_pictures(tmp_path_factory.mktemp("houses"), 300, visible=0.6)


@pytest.fixture(scope="module")
def catalogue(photos):
    return cl.simulate.listings(photos, "catalogue", 2500)


@pytest.fixture(scope="module")
def embeddings(photos):
    """The lawn's colour, and noise in other units."""
    lawns = [np.asarray(Image.open(path))[-10:].mean(axis=(0, 1)) for path in photos["photo"]]
    noise = np.random.default_rng(0).normal(0, 1e4, (len(photos), 3))
    return pd.DataFrame(np.hstack([lawns, noise]), photos["photo"])


@pytest.fixture(scope="module")
def bounded(catalogue, embeddings):
    return cl.lmnl(FORMULA, catalogue, embeddings=embeddings)


def covers(fit, truth):
    return cl.against_truth({"": fit}, truth)["covered"].all()


def reread(table, image="photo", **options):
    return cl.ChoiceData.from_long(table, *COLUMNS, image=image, **options)


def test_variation_within_pictures_needs_no_reader(photos, embeddings):
    data = cl.simulate.listings(photos, "within pictures", 2500)
    fit = cl.lmnl(FORMULA, data, embeddings=embeddings[[3, 4, 5]])
    oracle = cl.mnl(f"{FORMULA} + quality", data)
    assert (fit.design == "within pictures").all() and (fit.allowance == 0).all()
    assert (abs(fit.params - oracle.params) / fit.bse).max() < 1
    assert (fit.bse / oracle.bse).dropna().between(0.95, 1.2).all()


def test_a_catalogues_interval_admits_what_was_missed(bounded, catalogue):
    assert bounded.params["price"] + 1 > 4 * bounded.bse["price"] and covers(
        bounded, catalogue.truth
    )
    reach = bounded.conf_int().sub(bounded.params, axis=0).div(bounded.bse, axis=0)
    np.testing.assert_allclose(
        [*reach.loc["rating"], reach["upper"]["price"]], [-1.96, 1.96, 1.96], 1e-3
    )
    summary, plain = bounded.summary(), cl.mnl(FORMULA, catalogue).params["price"]
    assert float(summary.table.loc["price", "without pictures"]) == pytest.approx(plain, abs=1e-3)
    assert "catalogue" in str(summary) and "The interval of `price` assumes" in str(summary)
    assert f"price {bounded.allowance['price']:+#.3g}" in str(cl.compare({"fit": bounded}))


def test_the_allowance_can_be_changed(bounded, catalogue, embeddings):
    for multiple in (0, 0.5):
        fit = cl.lmnl(FORMULA, catalogue, embeddings=embeddings, allowance=multiple)
        pd.testing.assert_series_equal(fit.allowance, multiple * bounded.allowance)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(-2, 2))
def test_a_ratios_interval_holds_anywhere_within_the_allowances(bounded, top, bottom, of_rating):
    allowance = np.array([bounded.allowance["price"], of_rating])
    fit = replace(bounded, findings=replace(bounded.findings, allowance=allowance))
    ratio, point = fit.ratio("rating", "price"), fit.params + allowance * [bottom, top]
    assert ratio["lower"] < point["rating"] / point["price"] < ratio["upper"]
    spans_zero = (fit.conf_int().prod(axis=1) < 0).tolist()
    assert (fit.pvalues > 0.05).tolist() == spans_zero
    assert np.isinf(fit.ratio("price", "rating")["upper"]) == (of_rating < -fit.params["rating"])


def test_a_picture_under_two_names_is_one_picture(catalogue, tmp_path):
    table = catalogue.table.iloc[:1800].copy()
    one = cl.lmnl(FORMULA, reread(table), backbone="compact", **BRIEF)
    for row, path in enumerate(table["photo"]):
        table.loc[row, "photo"] = copy = str(tmp_path / f"{row}.{'png' if row % 9 == 0 else 'jpg'}")
        Image.open(path).save(copy) if row % 9 == 0 else shutil.copy(path, copy)
    other = cl.lmnl(FORMULA, reread(table), backbone="compact", **BRIEF)
    assert (other.design == "catalogue").all()
    pd.testing.assert_frame_equal(other.conf_int(), one.conf_int())


def test_embeddings_of_copies_may_differ_by_rounding(bounded, catalogue, embeddings, tmp_path):
    table, rng = catalogue.table.copy(), np.random.default_rng(0)
    copies = {path: str(shutil.copy(path, tmp_path)) for path in embeddings.index}
    table.loc[1::2, "photo"] = table["photo"].map(copies)
    blurred = embeddings.rename(copies) * rng.normal(1, 1e-6, embeddings.shape)
    fit = cl.lmnl(FORMULA, reread(table), embeddings=pd.concat([embeddings, blurred]))
    assert fit.findings.pictures == bounded.findings.pictures == 300


def test_embeddings_need_no_files_and_are_saved(bounded, catalogue, embeddings, tmp_path):
    table = catalogue.table.assign(
        item=embeddings.index.get_indexer(catalogue.table["photo"]) * 1.0
    )
    numbered = embeddings.reset_index(drop=True).rename_axis("item").iloc[::-1]
    fit = cl.lmnl(FORMULA, reread(table, image=None), embeddings=numbered)
    pd.testing.assert_frame_equal(fit.conf_int(), bounded.conf_int())
    fit.save(tmp_path)
    assert str(cl.load(tmp_path)) == str(fit)
    pd.testing.assert_frame_equal(cl.load(tmp_path).predict(table), fit.predict())


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda e: e.iloc[1:], {}, r"no row for `.*simulated_0\.jpg`"),
        (lambda e: pd.concat([e, e.iloc[:1]]), {}, "several rows"),
        (lambda e: e.reset_index(), {}, "`photo` in `embeddings` is not numeric"),
        (lambda e: e.shift(), {}, "blank or infinite"),
        (lambda e: e.to_numpy(), {}, "must be a DataFrame"),
        (lambda e: e, {"learn": "rating"}, "not both"),
        (lambda e: e, {"method": "joint"}, "default method"),
        (lambda e: e, {"allowance": -1}, "zero or more"),
        (lambda e: None, {"backbone": "resnet18", "frozen": True}, "no pretrained weights"),
        (lambda e: None, {"backbone": "compact", "resolution": 99}, "frozen backbone"),
        (lambda e: None, {"backbone": "no/such/folder"}, "no backbone or folder"),
    ],
)
def test_faulty_embeddings_and_settings(catalogue, embeddings, change, options, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.lmnl(FORMULA, catalogue, embeddings=change(embeddings), **options)


def test_without_weights_the_error_names_both_remedies(catalogue, tmp_path):
    catalogue.table.iloc[:600].to_csv(tmp_path / "t.csv", index=False)
    options = [
        "--case",
        "id",
        "--alt",
        "listing",
        "--choice",
        "chosen",
        "--image",
        "photo",
        "--formula",
        "price",
    ]
    code = "import sys; from choicelens.cli import main; sys.exit(main())"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, "-c", code, "fit", tmp_path / "t.csv", *options]
    ended = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert ended.returncode == 1 and not ended.stdout and "Traceback" not in ended.stderr
    assert 'backbone="compact"' in ended.stderr and "local folder" in ended.stderr


def test_features_are_cached_by_content_and_by_weights(photos, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CHOICELENS_CACHE", str(tmp_path / "cache"))
    paths = [shutil.copy(path, tmp_path / f"{i}.jpg") for i, path in enumerate(photos["photo"][:4])]
    first, second = (local_backbone(tmp_path / f"w{seed}", "test_vit", seed) for seed in (0, 1))
    seen, forward = [], Pretrained.forward
    monkeypatch.setattr(Pretrained, "forward", lambda s, x: seen.append(len(x)) or forward(s, x))

    def read():
        table = pd.DataFrame({"photo": paths, "pick": [0, 1, 0, 1]})
        return cl.ChoiceData.from_wide(table, "pick", image="photo").images

    def computed(folder, images=None):
        seen.clear()
        model = Pretrained.load(Architecture(backbone=str(folder)))
        return model.features(images or read(), np.arange(4), progress=True), sum(seen)

    fresh, count = computed(first)
    assert count == 4 and "Reading pictures" in capsys.readouterr().err
    paths[0] = paths[0].rename(tmp_path / "renamed.jpg")
    cached, count = computed(first)
    assert count == 0 and np.array_equal(cached, fresh)
    stale = read()
    shutil.copy(photos["photo"][9], paths[1])
    assert computed(first)[1] == 1
    with pytest.raises(cl.ChoiceError, match=r"1\.jpg` has changed"):
        computed(second, stale)
    assert computed(second)[1] == 4
    for path in (tmp_path / "cache").iterdir():
        path.write_text("not a database" * 99)
    with pytest.raises(cl.ChoiceError, match="Delete that file"):
        computed(first)


@given(st.integers(1, 5000), st.integers(1, 5000))
def test_a_picture_keeps_its_shape_in_whole_patches(backbone, width, height):
    model = Pretrained.load(Architecture(backbone=str(backbone)))
    across, down = model.shape_for(width, height)
    assert across % 16 == down % 16 == 0 and 95 <= across * down / 16**2 <= 125
    assert across / down == pytest.approx(np.clip(width / height, 1 / 3, 3), rel=0.2)


@pytest.mark.parametrize("architecture", ["test_vit", "test_resnet"])
def test_a_saved_fit_holds_its_backbone_and_predicts_new_pictures(
    catalogue, tmp_path, monkeypatch, architecture
):
    train, test = catalogue.split(0.3, by="picture")
    folder = local_backbone(tmp_path / "weights", architecture)
    fit = cl.lmnl(FORMULA, train, backbone=folder, **BRIEF)
    quality = test.wide("quality")
    assert (
        fit.neural_term(test).stack().corr(quality.sub(quality.mean(axis=1), axis=0).stack()) > 0.6
    )
    fit.save(tmp_path / "fit")
    shutil.rmtree(folder)
    monkeypatch.setenv("CHOICELENS_CACHE", str(tmp_path / "empty"))
    loaded = cl.load(tmp_path / "fit")
    assert str(loaded) == str(fit)
    np.testing.assert_allclose(loaded.predict(catalogue), fit.predict(catalogue), atol=1e-4)


def test_a_prediction_depends_on_its_own_case_alone(bounded, catalogue):
    table = catalogue.table[(catalogue.table.index % 7 > 0) | catalogue.table["chosen"]]
    ragged = reread(table.iloc[:300])
    whole = bounded.predict(ragged)
    for case in (0, 2, 50):
        pd.testing.assert_frame_equal(bounded.predict(ragged.take([case])), whole.iloc[[case]])
    dearer = bounded.predict(catalogue.assign_for("first", price=lambda t: t["price"] + 1))
    odds = [np.log(p["first"] / p["second"]) for p in (dearer, bounded.predict())]
    np.testing.assert_allclose(odds[0] - odds[1], bounded.params["price"])


def test_a_known_picture_is_predicted_by_its_own_choices(bounded, catalogue):
    """The pictures alone could reach a correlation of about 0.65 with what price leaves."""
    term, quality = bounded.neural_term(), catalogue.wide("quality")
    left = quality - (1 + bounded.params["price"]) * catalogue.wide("price")
    assert term.stack().corr(left.sub(left.mean(axis=1), axis=0).stack()) > 0.85


def test_the_audit_says_which_picture_reveals_a_variable(photos, tmp_path, capsys):
    rng, items = np.random.default_rng(0), photos.copy()
    items["baths"] = rng.integers(1, 4, len(items))
    items["bathroom"] = [str(tmp_path / f"{i}.png") for i in items.index]
    for path, baths in zip(items["bathroom"], items["baths"], strict=True):
        pixels = rng.uniform(0, 30, (24, 24, 3)) + np.array([0, 0, 70 * baths])
        Image.fromarray(np.uint8(pixels)).save(path)
    table = cl.simulate.listings(items, "within pictures", 1000).table
    data = reread(table, image=["photo", "bathroom"], image_size=32)
    found = cl.audit("price + baths", data, backbone="compact", **BRIEF)
    assert found.unidentified == ["baths"]
    assert found.fit.design.tolist() == ["within pictures", "catalogue"]
    assert found.by_picture.idxmax(axis=1).to_dict() == {"price": "photo", "baths": "bathroom"}
    assert found.by_picture.loc["baths"].round(1).tolist() == [0, 1]
    assert "`baths` is revealed most by the picture in `bathroom`" in str(found)
    with pytest.raises(cl.ChoiceError, match="leave its column out"):
        cl.erase("price + baths", data, found)
    with pytest.raises(cl.ChoiceError, match="reads 2 image column"):
        found.fit.predict(reread(table, image_size=32))

    table.to_csv(tmp_path / "t.csv", index=False)
    options = "--case id --alt listing --choice chosen --image photo --image bathroom"
    options += " --formula price+baths --backbone compact --image-size 16 --out"
    assert main(["fit", str(tmp_path / "t.csv"), *options.split(), str(tmp_path / "fit")]) == 0
    assert "by bathroom" in (tmp_path / "fit/report.html").read_text("utf-8")
    assert "within pictures" in capsys.readouterr().out
    assert cl.load(tmp_path / "fit").predict(tmp_path / "t.csv").shape == (1000, 3)


def test_one_recurring_scene_serves_both_alternatives(photos):
    rng = np.random.default_rng(0)
    scenes = photos.iloc[rng.integers(len(photos), size=3000)].reset_index(drop=True)
    fee = 0.7 * scenes["quality"] + rng.normal(0, 0.7, 3000)
    books = scenes["quality"] - fee + rng.logistic(size=3000) > 0
    table = scenes.assign(**{"fee.yes": fee, "fee.no": 0, "pick": np.where(books, "yes", "no")})
    data = cl.ChoiceData.from_wide(table, "pick", image="photo")
    fit = cl.lmnl("fee", data, backbone="compact", **BRIEF)
    assert fit.design.item() == "within pictures" and fit.findings.pictures == 300
    assert (
        abs(fit.params.item() + 1) < 3 * fit.bse.item() < abs(cl.mnl("fee", data).params["fee"] + 1)
    )
    assert fit.score()["llf"] > cl.mnl("fee", data).llf + 100


@given(st.sampled_from(["catalogue", "shown once"]), st.floats(0.1, 0.9), st.integers(0, 99))
def test_a_split_by_picture_shares_none(catalogue, design, share, seed):
    data = catalogue
    if design == "shown once":
        data = reread(catalogue.table.iloc[:300].assign(photo=catalogue.table["photo"].unique()))
    train, test = data.split(share, seed, by="picture")
    assert not set(train.table["photo"]) & set(test.table["photo"])
    assert len(test) / (len(train) + len(test)) == pytest.approx(share, abs=0.03)
    assert len(train) + len(test) + train.dropped.item() == len(data)
    assert (train.dropped.item() == 0) == (design == "shown once")


@needs("photos/houses")
def test_the_default_sees_the_kind_of_room(weights):
    rooms = cl.datasets.photographs("rooms").query("house <= 200")
    data = cl.simulate.listings(rooms, "catalogue", 4000, seed=100)
    fit, oracle = cl.lmnl(FORMULA, data, progress=False), cl.mnl(f"{FORMULA} + quality", data)
    assert abs(fit.params - oracle.params).max() < 0.12 and -0.4 < fit.allowance["price"] < 0
    kitchens = data.assign(kitchen=data.table["room"] == "kitchen")
    assert cl.audit(f"{FORMULA} + kitchen", kitchens, progress=False).unidentified == ["kitchen"]


@needs("photos/snacks")
def test_the_snacks_give_the_published_logit_and_a_design():
    data = cl.datasets.snacks()
    plain = cl.mnl("bid | 0", data)
    assert (plain.params["bid"], plain.llf) == pytest.approx((2.289, -2993.94), abs=0.005)
    fit = cl.lmnl("bid", data, backbone="compact", progress=False)
    dummies = cl.mnl("bid + C(snack)", data.assign(snack=data.table["photo"]))
    assert fit.design.item() == "within pictures"
    assert abs(fit.params["bid"] - dummies.params["bid"]) < fit.bse["bid"] / 2
