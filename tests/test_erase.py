"""Auditing and erasing, in simulated worlds that the library knows nothing about."""

import json
import subprocess
import sys
from types import SimpleNamespace

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.cli import main
from choicelens.data import images
from choicelens.erasure import erase
from choicelens.erasure.masks import MaskSettings
from PIL import Image

FORMULA, SIZE = "price + stars", 32
QUICK = {"backbone": "compact", "check_every": 25, "patience": 3, "progress": False}


def market(folder, paint, cases=1200):
    """`paint(stars, rng)` gives a picture's top. Its bottom is as red as the thing is appealing."""
    rng = np.random.default_rng(0)
    stars, appeal = rng.integers(5, size=2 * cases), rng.random(2 * cases)
    for i in range(2 * cases):
        pixels = paint(stars[i], rng)
        pixels[24:, :, 0] += 100 * appeal[i]
        Image.fromarray(np.uint8(pixels + rng.uniform(0, 6, pixels.shape))).save(
            folder / f"{i}.png"
        )
    table = pd.DataFrame({"id": np.arange(cases).repeat(2), "mode": ["<script>", "b"] * cases})
    table = table.assign(stars=stars, price=2 * appeal + rng.normal(0, 0.7, 2 * cases))
    utility = -table["price"] + 0.5 * stars + 4 * appeal + rng.gumbel(size=2 * cases)
    table["chosen"] = utility == utility.groupby(table["id"]).transform("max")
    table.assign(photo=[f"{i}.png" for i in table.index]).to_csv(folder / "t.csv", index=False)
    return cl.ChoiceData.from_long(folder / "t.csv", image="photo", image_size=SIZE)


def dots(stars, rng):
    pixels = np.full((SIZE, SIZE, 3), 70.0)
    for place in rng.permutation(8)[:stars]:
        top, left = 8 * np.array(divmod(place, 4)) + rng.integers(1, 4, 2)
        pixels[top : top + 3, left : left + 3] = (240, 240, 40)
    return pixels


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dots")


@pytest.fixture(scope="module")
def before(folder):
    return cl.audit(FORMULA, market(folder, dots), **QUICK)


def test_the_audit_names_what_is_shown_and_where(before):
    assert before.table["verdict"].tolist() == ["identified", "not identified", "not identified"]
    assert before.unidentified == ["stars"] and before.worst_combination.abs().idxmax() == "stars"
    revealed, widening = before.table.loc["price", ["revealed", "widening"]]
    assert widening == pytest.approx((1 - revealed) ** -0.5, rel=0.1)
    _, heats = before.heat_maps()["stars"]
    assert heats[:, :4].sum() > 10 * heats[:, 5:].sum()


def test_erasing_takes_the_stars_and_leaves_the_appeal(before, folder, tmp_path):
    data = before.fit.data
    cleaned, after = cl.erase_and_audit(FORMULA, data, before)
    assert after.options["backbone"] == "compact"
    some = np.arange(100)
    masks, pixels = cleaned.images.masks(some), data.images.pixels(some)
    assert masks[pixels[..., 1] > 200].mean() > 0.99 and masks[:, :, 24:].mean() < 0.05
    assert cleaned.images.variables == ["stars"]
    fit = after.fit
    assert (np.abs(fit.params - [-1, 0.5]) < 3 * fit.bse).all()
    fit.save(tmp_path)
    code = "import sys, choicelens as cl; print(cl.load(sys.argv[1]).score(sys.argv[2])['llf'])"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path, folder / "t.csv"])
    assert float(printed) == pytest.approx(fit.score()["llf"])
    with pytest.raises(cl.ChoiceError, match="erased already"):
        cl.erase(FORMULA, cleaned)


def test_black_boxes_are_the_same_in_every_picture_since_their_number_would_tell(before):
    data, some = before.fit.data, np.arange(100)
    cleaned, after = cl.erase_and_audit(FORMULA, data, before, how="black")
    masks, pixels = cleaned.images.masks(some), data.images.pixels(some)
    assert masks[pixels[..., 1] > 200].all() and not masks[:, :, 24:].any()
    assert masks[:, :, 2:14, 2:30].all()
    np.testing.assert_array_equal(cleaned.images.pixels(some), pixels * ~masks[..., None])
    assert (np.abs(after.fit.params - [-1, 0.5]) < 3 * after.fit.bse).all()


@pytest.mark.parametrize(
    ("shift", "lost", "common", "refused"),
    [(2, 0, True, False), (4, 0, False, True), (0, 0.9, True, True), (0, 0.9, False, False)],
)
def test_erasing_may_not_move_a_known_coefficient_or_take_what_images_add(
    before, shift, lost, common, refused
):
    fit = before.fit
    added = fit.llf - cl.mnl(FORMULA, fit.data).llf
    after = SimpleNamespace(
        params=fit.params + shift * fit.bse, bse=fit.bse, llf=fit.llf - lost * added
    )
    assert erase._removed_too_much(fit, after, MaskSettings("flat", 1, common)) == refused


def test_a_revealed_choosers_category_is_named_by_its_dummy():
    data = cl.simulate.confounded(500)
    data = data.assign(
        group=np.where(data.table["age"] > data.table["age"].median(), "old", "young")
    )
    found = cl.audit(
        "price | group", data, learn="group", check_every=15, patience=2, progress=False
    )
    assert found.unidentified == ["group[young]"]


def test_nothing_is_erased_for_a_variable_that_merely_goes_with_the_picture(before):
    assert cl.erase("price", before.fit.data, **QUICK) is before.fit.data
    with pytest.raises(cl.ChoiceError, match="Did you mean `stars`"):
        cl.erase(FORMULA, before.fit.data, ["star"])
    with pytest.raises(cl.ChoiceError, match="another formula"):
        cl.erase("price", before.fit.data, before)


def test_every_fresh_audit_uses_the_readers_of_the_report(before, monkeypatch):
    asked = []
    monkeypatch.setattr(erase, "audit", lambda *_, **options: asked.append(options) or before)
    with pytest.raises(cl.IdentificationError, match="can still be read"):
        cl.erase(FORMULA, before.fit.data, before, how="black", seed=0)
    assert asked == [QUICK | {"base": None, "seed": 0}] * len(erase.ATTEMPTS["black"])


def test_options_beside_a_report_count_even_if_nothing_is_erased(before):
    data = before.fit.data.take(np.arange(200))
    report = cl.audit("price", data, **QUICK)
    assert cl.erase_and_audit("price", data, report)[1].fit is report.fit
    _, after = cl.erase_and_audit("price", data, report, allowance=0)
    assert report.fit.allowance["price"] != 0 and after.fit.allowance["price"] == 0
    with pytest.raises(cl.ChoiceError, match="Did you mean `dropout`"):
        cl.erase("price", data, report, droput=0.1)


def test_one_name_serves_as_a_list_and_other_types_are_refused(before):
    assert [*before.heat_maps("stars")] == ["stars"]
    with pytest.raises(cl.ChoiceError, match="`examples` must be a whole number"):
        before.heat_maps(examples=0)
    with pytest.raises(cl.ChoiceError, match="`variables` must be a name"):
        cl.erase(FORMULA, before.fit.data, 1)


def test_a_leak_in_the_brightness_is_refused(tmp_path):
    data = market(tmp_path, lambda stars, _: np.full((SIZE, SIZE, 3), 30.0 + 25 * stars), 600)
    with pytest.raises(cl.IdentificationError, match="spread over the picture"):
        cl.erase(FORMULA, data, **QUICK)


def test_a_total_can_leak_while_its_parts_do_not(before):
    data, rng = before.fit.data, np.random.default_rng(1)
    part = rng.normal(0, 1.5, len(data.table))
    found = cl.audit(
        "gold + rest", data.assign(gold=part, rest=data.table["stars"] - part), **QUICK
    )
    assert found.table["revealed"][:2].max() < 0.7 and not found.identified.any()
    np.testing.assert_allclose(found.worst_combination, 1, atol=0.05)


def test_the_command_writes_a_fit_and_a_report(before, folder, tmp_path, capsys, monkeypatch):
    decoded, decode = [], images.read_picture
    monkeypatch.setattr(images, "read_picture", lambda *given: decoded.append(1) or decode(*given))
    columns = "--case id --alt mode --choice chosen --image photo --image-size 32 --erase --json"
    columns += " --backbone compact"
    command = ["fit", folder / "t.csv", "--formula", FORMULA, *columns.split(), "--out", tmp_path]
    assert main([*map(str, command)]) == 0
    printed, fit = json.loads(capsys.readouterr().out), cl.load(tmp_path)
    assert printed["params"] == fit.params.to_dict()
    assert (
        printed["lower"] == fit.conf_int()["lower"].to_dict() and printed["allowance"]["price"] < 0
    )
    assert len(decoded) == len(before.fit.data.table)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("data:image/png") == 4 and "What was erased" in page
    assert "<script" not in page and 'src="http' not in page
