"""Downloads, from a server on loopback."""

import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import choicelens as cl
import pandas as pd
import pytest
from choicelens.datasets import downloads
from choicelens.datasets import photo_collections as photographs


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serve some bytes as a named source."""
    (tmp_path / "site").mkdir()
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("CHOICELENS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(name, content):
        (tmp_path / "site" / name).write_bytes(content)
        source = (
            f"http://127.0.0.1:{server.server_port}/{name}",
            hashlib.sha256(content).hexdigest(),
        )
        monkeypatch.setitem(downloads.SOURCES, name, source)
        return tmp_path / "site" / name

    yield publish
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(publish):
    served = publish("file", b"content")
    assert downloads.fetch("file").read_bytes() == b"content"
    served.unlink()
    assert downloads.fetch("file").read_bytes() == b"content"


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b"cont"), lambda path: path.unlink()]
)
def test_a_bad_download_leaves_nothing(publish, damage):
    damage(publish("file", b"content"))
    with pytest.raises(cl.ChoiceError, match=r"(?s)could not be downloaded.*yourself"):
        downloads.fetch("file")
    assert not list(downloads.data_folder().iterdir())


def test_a_different_file_in_its_place_is_kept(publish):
    publish("file", b"content")
    path = downloads.fetch("file")
    path.write_bytes(b"edited")
    with pytest.raises(cl.ChoiceError, match="checksum"):
        downloads.fetch("file")
    assert path.read_bytes() == b"edited"


def test_nhts_is_read_from_the_official_zip(publish):
    ones = [
        "WRKCOUNT",
        "MSACAT",
        "CAR",
        "HOMEOWN",
        "HHFAMINC",
        "HHSIZE",
        "URBAN",
        "RAIL",
        "WTHHFIN",
    ]
    simulated = pd.DataFrame(
        {
            "HOUSEID": [1, 2, 3, 4],
            "BUS": ["05", "01", "01", "01"],
            "TRAIN": ["05", "05", "01", "01"],
        }
        | {"HTPPOPDN": [50, 300, 7000, -9]}
        | dict.fromkeys(ones, "01")
    )
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("hhpub.csv", simulated.to_csv(index=False))
    publish("nhts2017_csv.zip", archive.getvalue())
    data = cl.datasets.nhts()
    assert [data.alts[j] for j in data.choices] == ["car", "bus", "rail"]


def test_photographs_are_unpacked_and_checked_file_by_file(publish, monkeypatch, tmp_path):
    files = {"images_main/stp00001.jpg": "pixels", "scoreTable.csv": "Image_ID,Preference\n1,0.5\n"}
    for name, content in files.items():
        (tmp_path / "expected" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "expected" / name).write_text(content)
    expected = photographs.digest(tmp_path / "expected", pixels=True)
    monkeypatch.setitem(photographs.DIGESTS, "streets", expected)

    def serve(pixels):
        archive, (repository, commit) = io.BytesIO(), photographs.STREETS
        with zipfile.ZipFile(archive, "w") as file:
            file.writestr("top/images_main/stp00001.jpg", pixels)
            file.writestr("top/visualize/scoreTable.csv", files["scoreTable.csv"])
            file.writestr("top/README.md", "not wanted")
        (tmp_path / "site" / repository / "archive").mkdir(parents=True, exist_ok=True)
        publish(name := f"{repository}/archive/{commit}.zip", archive.getvalue())
        monkeypatch.setattr(
            photographs, "GITHUB", downloads.SOURCES[name][0].removesuffix(f"/{name}")
        )

    serve("tampered")
    with pytest.raises(cl.ChoiceError, match="not the published files"):
        cl.datasets.photographs("streets")
    assert not [*(tmp_path / "data/photos").iterdir()]
    serve("pixels")
    table = cl.datasets.photographs("streets")
    assert table["quality"].item() == 0.5 and Path(table["photo"].item()).read_text() == "pixels"
