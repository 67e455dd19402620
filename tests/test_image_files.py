"""Pictures as people really save them."""

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.data import images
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


def clear_above(path):
    Image.fromarray(np.dstack([0 * UPRIGHT] * 3 + [255 - UPRIGHT])).save(path)


WRITERS = {
    "grey.jpg": lambda path: Image.fromarray(UPRIGHT).save(path),
    "UPPER.JPEG": lambda path: Image.fromarray(UPRIGHT).convert("CMYK").save(path),
    "large.webp": lambda path: Image.fromarray(UPRIGHT.repeat(9, 0).repeat(7, 1)).save(path),
    "palette.png": lambda path: Image.fromarray(UPRIGHT).convert("P").save(path),
    "deep.png": lambda path: Image.fromarray(UPRIGHT * np.uint16(255) + 255).save(path),
    "turned.jpg": turned,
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


def test_a_repeated_file_is_decoded_once_and_may_lie_on_disk(tmp_path, monkeypatch):
    Image.fromarray(UPRIGHT).save(tmp_path / "one.png")
    in_memory, decoded, decode = read(*[tmp_path / "one.png"] * 10), [], images._decode
    monkeypatch.setattr(images, "_decode", lambda *given: decoded.append(1) or decode(*given))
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
