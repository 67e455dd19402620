import choicelens as cl
import numpy as np
import pytest
from choicelens.scenes import masks, rendering
from choicelens.scenes.painting import Atlas
from choicelens.scenes.rendering import DEPICTED
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

DATA = cl.simulate.moral_machine(200, pedestrians_only=False)
subsets = st.lists(st.sampled_from(DEPICTED), min_size=1, unique=True)


def paint(data=DATA, **options):
    return cl.scenes.render(data, **options).images.pixels(np.arange(len(data)))[:, 0]


def emptied(names):
    return DATA.assign(**dict.fromkeys(names, 0))


def test_a_scene_depends_on_its_id_and_seed_alone():
    some = np.array([150, 3, 77])
    np.testing.assert_array_equal(paint(DATA.take(some), seed=4), paint(seed=4)[some])
    assert (paint(seed=4) != paint(seed=5)).any(axis=(1, 2, 3)).all()


def test_every_variable_looks_different_and_shows_on_its_own_side():
    blank = emptied(DEPICTED).take([0])
    regions = cl.scenes.render(blank).images.regions
    scenes = [paint(blank)[0], paint(blank.assign(CrossingSignal=[0, -1]))[0]]
    scenes += [paint(blank.assign(**{name: [0, 1]}))[0] for name in DEPICTED]
    aside = np.array([regions["aside"].crop(scene) for scene in scenes], dtype=int)
    differing = (np.abs(aside[:, None] - aside).max(axis=-1) > 40).sum(axis=(2, 3))
    assert differing[~np.eye(len(scenes), dtype=bool)].min() > 30
    for scene in scenes:
        regions["aside"].crop(scene)[:] = 0
    assert (np.array(scenes) == scenes[0]).all()


def test_each_character_counted_is_drawn():
    men = emptied(DEPICTED).assign(Man=np.arange(400) % 6)
    shown, shirt = cl.scenes.render(men), (0x16, 0x73, 0xFF)
    pixels = [box.crop(paint(men)) for box in shown.images.regions.values()]
    areas = np.stack([(side == shirt).all(axis=-1).sum(axis=(1, 2)) for side in pixels], axis=1)
    assert areas[0, 1] > 0
    np.testing.assert_array_equal(areas, areas[0, 1] * men.wide("Man"))


@given(subsets, st.booleans())
def test_inpainting_equals_never_having_been_there(hide, resize):
    np.testing.assert_array_equal(
        paint(hide=hide, resize=resize), paint(emptied(hide), resize=resize)
    )
    assert (paint(hide=hide) != paint()).any()


@given(st.sampled_from(["inpaint", "black"]), st.integers(40, 200), st.booleans())
def test_a_whole_mask_tells_nothing_of_what_is_under_it(how, width, resize):
    """The signals stand at the left and right edges, and the barrier at the bottom one."""
    some = DATA.take(np.arange(30))
    other = some.assign(Dog=some.table["Cat"], Cat=some.table["Dog"], Barrier=1, CrossingSignal=-1)
    hide = ["Dog", "Cat", "Barrier", "CrossingSignal"]
    options = {"hide": hide, "how": how, "width": width, "resize": resize}
    np.testing.assert_array_equal(paint(some, **options), paint(other, **options))


@given(st.floats(0.05, 1), st.booleans(), st.integers(0, 99))
def test_a_partial_mask_tells_nothing_of_what_is_under_it(scale, black, seed):
    rng, corners = np.random.default_rng(seed), np.array([(0, 0), (0, 12), (12, 0), (12, 12)])
    (covered,) = masks.rectangles(scale, rng.random((1, 3)), 8, 8)
    tile, noise = rng.integers(256, size=(2, 8, 8, 4), dtype=np.uint8)
    atlas = Atlas([*map(Image.fromarray, (tile, np.where(covered[..., None], noise, tile)))])
    canvas = rng.integers(256, size=(1, 20, 20, 3), dtype=np.uint8).repeat(2, axis=0)
    for i in range(2):
        atlas.paste(canvas, np.full(4, i), np.full(4, i), corners, covered[None], black=black)
    np.testing.assert_array_equal(*canvas)


@pytest.mark.parametrize("how", ["inpaint", "black"])
@pytest.mark.parametrize("nothing", [{"scale": 0}, {"congruence": 1}])
def test_no_mask_changes_nothing(how, nothing):
    np.testing.assert_array_equal(paint(hide=DEPICTED, how=how, **nothing), paint())


def test_congruence_is_the_share_left_untouched():
    untouched = (paint(hide=DEPICTED, congruence=0.3) == paint()).all(axis=(1, 2, 3))
    assert untouched.mean() == pytest.approx(0.3, abs=0.1)


def test_black_boxes_hide_the_kind_and_come_with_decoys():
    options = {"hide": ["Dog", "Cat"], "how": "black"}
    dogs, cats = (paint(emptied(DEPICTED).assign(**{pet: 2}), **options) for pet in ("Dog", "Cat"))
    np.testing.assert_array_equal(dogs, cats)
    boxes = ((dogs[:, :, :80] == 0).all(axis=-1).sum(axis=(1, 2)) / 16**2).round()
    assert set(boxes) == {2, 3, 4, 5}


@pytest.mark.parametrize("scale", [0.2, 0.6, 1.0])
def test_the_painted_box_and_the_inpainted_area_are_those_asked_for(scale, monkeypatch):
    monkeypatch.setattr(rendering, "MOST_DECOYS", 0)
    dog = emptied(DEPICTED).assign(Dog=[1, 0] * len(DATA))
    boxed = (paint(dog, hide=["Dog"], how="black", scale=scale) == 0).all(axis=-1)
    np.testing.assert_allclose(boxed.sum(axis=(1, 2)) / 16**2, scale, atol=1 / 32)
    expected = np.where(boxed[..., None], paint(emptied(DEPICTED)), paint(dog))
    np.testing.assert_array_equal(paint(dog, hide=["Dog"], scale=scale), expected)


def test_resized_tiles_vary_from_07_to_13_and_stay_on_their_side(monkeypatch):
    monkeypatch.setattr(rendering, "MOST_DECOYS", 0)
    dog = emptied(DEPICTED).assign(Dog=[1, 0] * len(DATA))
    boxed = (paint(dog, hide=["Dog"], how="black", resize=True) == 0).all(axis=-1)
    assert set(np.sqrt(boxed.sum(axis=(1, 2)))) == {int(1.6 * k) for k in range(7, 14)}
    assert not boxed[:, :32].any() and not boxed[:, :, 80:].any()


@given(st.floats(0, 1), st.sampled_from([(16, 16), (28, 10), (64, 64)]))
def test_a_mask_covers_the_share_asked_for(scale, size):
    covered = masks.rectangles(scale, np.random.default_rng(0).random((50, 3)), *size)
    np.testing.assert_allclose(covered.mean(axis=(1, 2)), scale, atol=0.5 / size[1] + 1e-9)


@pytest.mark.parametrize("width", [40, 97, 224, 640])
def test_any_resolution_shows_the_same_scene(width):
    def coarse(pixels):
        rows, columns = (
            np.linspace(0, n, k, endpoint=False).astype(int)
            for n, k in zip(pixels.shape[1:3], (4, 10), strict=True)
        )
        return np.add.reduceat(
            np.add.reduceat(pixels / pixels[0].size, rows, 1), columns, 2
        ).reshape(20, -1)

    some = DATA.take(np.arange(20))
    blank = emptied(DEPICTED).take(np.arange(20))
    ours, usual = (coarse(1.0 * paint(some, width=w) - paint(blank, width=w)) for w in (width, 160))
    assert paint(some, width=width).shape[2] == width
    assert np.corrcoef(ours.ravel(), usual.ravel())[0, 1] > 0.9


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA, {"hide": ["Gril"]}, "Did you mean `Girl`"),
        (DATA, {"how": "blur"}, "`blur`"),
        (DATA, {"scale": 50}, "`scale`"),
        (DATA, {"width": 10**6}, "`width`"),
        (DATA, {"how": "black"}, "no effect while nothing is hidden"),
        (DATA, {"scale": 0.5}, "no effect while nothing is hidden"),
        (DATA, {"congruence": 0.5}, "no effect while nothing is hidden"),
        (DATA, {"hide": "Dog", "scale": "half"}, "`scale` must be a number"),
        (DATA, {"hide": None}, "`hide` must be a name"),
        (DATA, {"width": 80.5}, "`width` must be a whole number"),
        (DATA, {"resize": "no"}, "`resize` must be True or False"),
        (DATA, {"seed": None}, "`seed`"),
        (DATA.assign(Dog=0.5), {}, "row 0, column `Dog`"),
        (DATA.assign(Dog=5), {}, "more than 5 characters"),
    ],
)
def test_what_cannot_be_drawn(data, options, message):
    with pytest.raises(cl.ChoiceError, match=message):
        cl.scenes.render(data, **options)


@pytest.mark.parametrize(("signal", "lamp"), [(1, (0x19, 0xE0, 0x4B)), (-1, (0xFF, 0x2A, 0x2A))])
def test_a_legal_crossing_is_green_and_an_illegal_one_red(signal, lamp):
    scene = paint(emptied(DEPICTED).take([0]).assign(CrossingSignal=signal))
    assert (scene == lamp).all(axis=-1).any()


def test_a_tile_is_blended_as_pillow_blends_it():
    rng = np.random.default_rng(0)
    tile = rng.integers(256, size=(8, 8, 4), dtype=np.uint8)
    tile[0, :, 3], tile[1, :, 3] = 0, 255
    canvas = rng.integers(256, size=(1, 8, 8, 3), dtype=np.uint8)
    expected = Image.alpha_composite(
        Image.fromarray(canvas[0]).convert("RGBA"), Image.fromarray(tile)
    )
    Atlas([Image.fromarray(tile)]).paste(canvas, [0], [0], np.zeros((1, 2), int))
    errors = np.abs(canvas[0] - np.asarray(expected, int)[..., :3])
    assert errors.max() <= 2 and not errors[:2].any()


def test_masked_says_which_scenes_differ_from_the_untouched_ones():
    dogs = emptied(DEPICTED).assign(Dog=1)
    options = {"hide": "Dog", "congruence": 0.5}
    differs = (paint(dogs, **options) != paint(dogs)).any(axis=(1, 2, 3))
    np.testing.assert_array_equal(cl.scenes.render(dogs, **options).images.masked, differs)


def test_no_box_lies_on_a_visible_character():
    men = emptied(DEPICTED).assign(Man=1)
    shirts = [
        (paint(data, **options) == (0x16, 0x73, 0xFF)).all(axis=-1)
        for data, options in [
            (men, {"resize": True}),
            (men.assign(Dog=4), {"resize": True, "hide": "Dog", "how": "black"}),
        ]
    ]
    assert shirts[0].any() and not (shirts[0] & ~shirts[1]).any()


def test_characters_and_masks_fall_anywhere():
    shirts = (paint(emptied(DEPICTED).assign(Man=1)) == (0x16, 0x73, 0xFF)).all(axis=-1)
    assert shirts.mean(axis=0).max() < 0.25  # each side has eight places
    covered = masks.rectangles(0.25, np.random.default_rng(0).random((2000, 3)), 8, 8).mean(axis=0)
    np.testing.assert_allclose(covered, covered[::-1, ::-1], atol=0.05)
