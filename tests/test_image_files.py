"""Pictures as people really save them."""

import struct

import choicelens as cl
import cv2
import numpy as np
import pandas as pd
import pytest
from choicelens.data import images
from choicelens.data.decoding import read_picture
from PIL import Image

UPRIGHT = np.uint8(255 * (np.indices((48, 64))[0] < 16))  # white above, black below


def read(*paths, **options):
    table = pd.DataFrame({"photo": paths, "pick": [0, 1] * (len(paths) // 2)})
    data = cl.ChoiceData.from_wide(table, "pick", image="photo", **options)
    return data.images.pixels(np.arange(len(paths)))[:, 0].astype(int)


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(UPRIGHT)).save(path, exif=exif)


def turned_with(*tags):
    """A writer of a rotated JPEG whose EXIF has these (tag, type, count, four bytes)."""
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)
    return lambda path: Image.fromarray(np.rot90(UPRIGHT)).save(path, exif=exif)


def clear_above(path):
    Image.fromarray(np.dstack([0 * UPRIGHT] * 3 + [255 - UPRIGHT])).save(path)


WRITERS = {
    "grey.jpg": lambda path: Image.fromarray(UPRIGHT).save(path),
    "UPPER.JPEG": lambda path: Image.fromarray(UPRIGHT).convert("CMYK").save(path),
    "large.webp": lambda path: Image.fromarray(UPRIGHT.repeat(9, 0).repeat(7, 1)).save(path),
    "palette.png": lambda path: Image.fromarray(UPRIGHT).convert("P").save(path),
    "deep.png": lambda path: Image.fromarray(UPRIGHT * np.uint16(255) + 255).save(path),
    "turned.jpg": turned,
    "resolution_as_text.jpg": turned_with((0x0112, 3, 1, b"\6"), (0x011A, 2, 3, b"72")),
    "orientation_as_text.jpg": turned_with((0x0112, 2, 2, b"6")),
    "orientation_as_byte.jpg": turned_with((0x0112, 1, 1, b"\6")),
    "turned.tif": turned,
    "turned.webp": turned,
    "deep_clear.png": lambda path: Image.fromarray(np.where(UPRIGHT, 30_000, 0).astype("u2")).save(
        path, transparency=30_000
    ),
    "clear.png": clear_above,
    "clear.webp": clear_above,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_picture_is_read_as_it_looks(tmp_path, name):
    Image.fromarray(UPRIGHT).convert("RGB").save(tmp_path / "plain.png")
    WRITERS[name](tmp_path / name)
    plain, other = read(tmp_path / "plain.png", tmp_path / name)
    assert plain[0].min() == 255 and plain[-1].max() == 0
    assert np.abs(plain - other).mean() < 3


RAMP = np.tile(np.linspace(0, 1, 64), (64, 1))
COLOUR_RAMP = np.dstack([RAMP] * 3)


def read_written(path, values):
    assert cv2.imwrite(str(path), values)
    return read(path, path)[0, ..., 0]


@pytest.mark.parametrize("brightness", [1, 0.4, 0])
@pytest.mark.parametrize(
    ("suffix", "kind", "white"),
    [
        *[(suffix, "u2", 65535) for suffix in ("png", "tif", "pgm")],
        *[("tif", "f4", white) for white in (1, 255, 65535)],
        *[("tif", "i4", white) for white in (255, 65535)],
        ("pfm", "f4", 1),
    ],
)
def test_a_deep_picture_keeps_its_brightness(tmp_path, suffix, kind, white, brightness):
    levels = read_written(tmp_path / f"deep.{suffix}", (brightness * white * RAMP).astype(kind))
    np.testing.assert_allclose(levels, 255 * brightness * RAMP, atol=1)


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
def test_deep_colour_is_read(tmp_path, suffix):
    levels = read_written(tmp_path / f"deep.{suffix}", np.uint16(65535 * COLOUR_RAMP))
    np.testing.assert_allclose(levels, 255 * RAMP, atol=1)


def test_a_scale_that_the_file_gives_is_used(tmp_path):
    header = b"P5 64 64 4095\n"
    (tmp_path / "12.pgm").write_bytes(header + (4095 * RAMP).astype(">u2").tobytes())
    Image.fromarray(np.uint16(20 * RAMP) * 257).save(tmp_path / "widened.png")
    declared, dark = read(tmp_path / "12.pgm", tmp_path / "widened.png")[..., 0]
    np.testing.assert_allclose(declared, 255 * RAMP, atol=1)
    np.testing.assert_array_equal(dark, np.uint8(20 * RAMP))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *[(f"grey.{suffix}", np.uint16(4095 * RAMP)) for suffix in ("png", "tif", "pgm")],
        *[(f"colour.{suffix}", np.uint16(4095 * COLOUR_RAMP)) for suffix in ("png", "tif", "ppm")],
        ("14_bits.png", np.uint16(16383 * RAMP)),
        ("8_bits.png", np.uint16(255 * RAMP)),
        ("signed.tif", np.int16(2000 * RAMP - 1000)),
        ("huge.tif", np.int32(1e9 * RAMP)),
        ("tiny.tif", np.float32(1e-3 * RAMP)),
        ("centred.tif", np.float32(2 * RAMP - 1)),
        ("holes.tif", np.float32(np.where(RAMP > 0.5, np.nan, RAMP))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_picture_on_an_unknown_scale_is_refused(tmp_path, name, values):
    with pytest.raises(cl.ChoiceError, match=f"More than 8 bits.*{name}"):
        read_written(tmp_path / name, values)


@pytest.mark.parametrize(("colour", "alpha"), [(UPRIGHT, 0 * UPRIGHT), (UPRIGHT | 255, UPRIGHT)])
def test_a_picture_that_vanishes_on_white_is_refused(tmp_path, colour, alpha):
    with pytest.raises(cl.ChoiceError, match=r"Blank on a white background.*logo\.png"):
        read_written(tmp_path / "logo.png", np.dstack([colour] * 3 + [alpha]))


@pytest.mark.filterwarnings("error")
def test_a_phones_108_megapixels_are_read_and_far_more_are_refused(tmp_path):
    large, absurd = tmp_path / "large.jpg", tmp_path / "absurd.jpg"
    Image.fromarray(UPRIGHT).resize((12_000, 9_000), Image.Resampling.NEAREST).save(large)
    pillows_limit = Image.MAX_IMAGE_PIXELS
    picture = read(large, large)[0]
    assert pillows_limit == Image.MAX_IMAGE_PIXELS < 12_000 * 9_000
    assert picture[:19].min() > 250 and picture[24:].max() < 5
    stated, claimed = (struct.pack(">HH", *size) for size in ((9_000, 12_000), (20_000, 20_000)))
    absurd.write_bytes(large.read_bytes().replace(stated, claimed, 1))
    with pytest.raises(cl.ChoiceError, match=r"250,000,000 for a JPEG.*absurd\.jpg"):
        read(absurd, absurd)


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "renamed.jpg"])
def test_heic_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(64))
    with pytest.raises(cl.ChoiceError, match=f"In the HEIC format.*as JPEG.*{name}"):
        read(tmp_path / name, tmp_path / name)


def test_a_repeated_file_is_decoded_once_and_may_lie_on_disk(tmp_path, monkeypatch):
    Image.fromarray(UPRIGHT).save(tmp_path / "one.png")
    in_memory, decoded, decode = read(*[tmp_path / "one.png"] * 10), [], images.read_picture
    monkeypatch.setattr(images, "read_picture", lambda *given: decoded.append(1) or decode(*given))
    monkeypatch.setattr(images, "IN_MEMORY_BYTES", 0)
    assert isinstance(images.blank_bytes(3), np.memmap)
    np.testing.assert_array_equal(read(*[tmp_path / "one.png"] * 10), in_memory)
    assert len(decoded) == 1


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_absurd_and_truncated_files_are_named_together(tmp_path):
    Image.new("1", (10_000, 10_000)).save(tmp_path / "huge.png")
    Image.effect_noise((64, 64), 50).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:900])
    with pytest.raises(cl.ChoiceError, match=r"(?s)Corrupt.*cut\.jpg.*Over the limit.*huge\.png"):
        read(tmp_path / "huge.png", tmp_path / "cut.jpg")


def test_simulated_houses_keep_appeal_out_of_the_file(tmp_path):
    data = cl.simulate.houses(tmp_path, 300)
    assert "appeal" not in pd.read_csv(tmp_path / "houses.csv")
    full = cl.mnl("price + windows + appeal", data)
    assert ((full.params - data.truth).abs() / full.bse).max() < 3
    lawn = data.images.pixels(np.arange(300))[:, :, -10:, :, 0].mean(axis=(2, 3))
    assert np.corrcoef(lawn.ravel(), data.table["appeal"])[0, 1] < -0.9
    with pytest.raises(cl.ChoiceError, match="already has"):
        cl.simulate.houses(tmp_path, 3)


def test_a_hot_pixel_sets_no_scale_and_damaged_exif_is_ignored(tmp_path):
    twelve_bits = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    twelve_bits[0, 0] = 65535
    Image.fromarray(twelve_bits).save(tmp_path / "hot.png")
    with pytest.raises(cl.ChoiceError, match="12 bits"):
        read_picture(tmp_path / "hot.png", 64)
    Image.new("RGB", (8, 8), "red").save(tmp_path / "exif.png", exif=b"Exif\0\0garbagegarbage")
    assert read_picture(tmp_path / "exif.png", 8).getpixel((0, 0)) == (255, 0, 0)
