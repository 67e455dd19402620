"""Downloads, from a server on loopback."""

import hashlib
import io
import os
import stat
import threading
import time
import zipfile
from copy import deepcopy
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import choicelens as cl
import pandas as pd
import pytest
from choicelens.cli import main
from choicelens.datasets import downloads, photo_collections
from choicelens.datasets.downloads import SOURCES


class Handler(SimpleHTTPRequestHandler):
    """Serves a folder, once it has given each of the server's `faults` as an answer."""

    def do_GET(self):
        if not self.server.faults:
            return super().do_GET()
        self.send_response(self.server.faults.pop(0))
        self.send_header("Content-Length", "100")
        self.end_headers()
        self.wfile.write(b"cut short")

    def log_message(self, *details):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site"))
    server.url, server.faults = f"http://127.0.0.1:{server.server_port}", []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("CHOICELENS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    collections = deepcopy(SOURCES["collections"])
    for archive in (x for collection in collections.values() for x in collection["archives"]):
        archive["url"] = server.url + urlsplit(archive["url"]).path
    monkeypatch.setitem(SOURCES, "files", {})
    monkeypatch.setitem(SOURCES, "collections", collections)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def no_pauses(monkeypatch):
    """pooch waits for seconds between attempts."""
    monkeypatch.setattr(time, "sleep", lambda seconds: None)


@pytest.fixture
def publish(server, tmp_path):
    """Serve some bytes as a named source."""

    def publish(name, content):
        path = tmp_path / "site" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        checksum = hashlib.sha256(content).hexdigest()
        SOURCES["files"][name] = {"url": f"{server.url}/{name}", "sha256": checksum}
        return path

    return publish


@pytest.fixture
def publish_streets(publish):
    """Serve a repository of one street, whose published picture holds the text `pixels`."""
    scores = "Image_ID,Preference\n1,0.5\n"
    expected = hashlib.sha256(f"scoreTable.csv{scores}stp00001.jpgpixels".encode()).hexdigest()
    SOURCES["collections"]["streets"]["sha256"] = expected

    def publish_streets(pixels):
        files = {"top/images_main/stp00001.jpg": pixels, "top/README.md": "not wanted"}
        files["top/visualize/scoreTable.csv"] = scores
        (archive,) = SOURCES["collections"]["streets"]["archives"]
        publish(urlsplit(archive["url"]).path[1:], zipped(files))

    return publish_streets


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        for name, content in files.items():
            file.writestr(name, content)
    return archive.getvalue()


def test_every_source_has_a_checksum():
    for source in [*SOURCES["files"].values(), *SOURCES["collections"].values()]:
        assert len(bytes.fromhex(source["sha256"])) == 32


def test_a_file_is_downloaded_once(publish):
    served = publish("file", b"content")
    assert downloads.fetch("file").read_bytes() == b"content"
    served.unlink()
    assert downloads.fetch("file").read_bytes() == b"content"


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b"cont"), lambda path: path.unlink()]
)
def test_a_bad_download_leaves_nothing(publish, no_pauses, damage):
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
    publish("nhts2017_csv.zip", zipped({"hhpub.csv": simulated.to_csv(index=False)}))
    data = cl.datasets.nhts()
    assert [data.alts[j] for j in data.choices] == ["car", "bus", "rail"]
    assert data.weights is None and cl.datasets.nhts(weighted=True).weights.tolist() == [1, 1, 1]


def test_photographs_are_unpacked_and_checked_file_by_file(publish_streets, tmp_path):
    publish_streets("tampered")
    with pytest.raises(cl.ChoiceError, match="not the published files"):
        cl.datasets.photographs("streets")
    assert not list((tmp_path / "data/photos").iterdir())
    publish_streets("pixels")
    table = cl.datasets.photographs("streets")
    assert table["quality"].item() == 0.5 and Path(table["photo"].item()).read_text() == "pixels"


def test_a_failed_download_is_tried_again(server, publish, publish_streets, no_pauses):
    publish("file", b"content")
    server.faults = [503, 200]
    assert downloads.fetch("file").read_bytes() == b"content"
    publish_streets("pixels")
    server.faults = [200]  # an archive has no checksum that would show the cut
    assert len(cl.datasets.photographs("streets")) == 1


def test_the_attempts_come_to_an_end(server, publish_streets, no_pauses):
    publish_streets("pixels")
    server.faults = [503] * 4
    with pytest.raises(cl.ChoiceError, match=r"could not be downloaded \(503.*yourself"):
        cl.datasets.photographs("streets")
    assert server.faults == [503]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_what_is_downloaded_follows_the_umask(umask, publish, publish_streets, tmp_path):
    publish("file", b"content")
    publish_streets("pixels")
    before = os.umask(umask)
    try:
        downloads.fetch("file")
        cl.datasets.photographs("streets")
    finally:
        os.umask(before)
    paths = list((tmp_path / "data").rglob("*"))
    assert len(paths) == 6
    for path in paths:
        assert stat.S_IMODE(path.stat().st_mode) == (0o777 if path.is_dir() else 0o666) & ~umask


def test_a_notebook_shows_a_bar_and_no_warning_about_widgets(publish, server, tmp_path):
    publish("file", b"content")
    (tmp_path / "probe.py").write_text(
        "import sys\nsys.modules['ipywidgets'] = None  # as if it were not installed\n"
        "sys.stderr = sys.stdout  # which alone is kept in the notebook\n"
        "from choicelens.datasets.downloads import download\n"
        f"download('{server.url}/file', {str(tmp_path)!r}, 'file')\n"
    )
    assert main(["run", str(tmp_path / "probe.py"), "--out", str(tmp_path)]) == 0
    shown = (tmp_path / "probe.ipynb").read_text("utf-8")
    assert "100%" in shown and "TqdmWarning" not in shown


def test_pictures_are_named_in_lower_case_as_in_the_table(publish, monkeypatch):
    """Simulated files in the layout of the snacks' two repositories."""
    monkeypatch.setattr(photo_collections, "digest", lambda folder, pixels: "any")
    SOURCES["collections"]["snacks"]["sha256"] = "any"
    archive = zipped({"top/images/1_Twix.png": "", "top/data/exp2_main_data.csv": ""})
    for source in SOURCES["collections"]["snacks"]["archives"]:
        publish(urlsplit(source["url"]).path[1:], archive)
    folder = photo_collections.collection("snacks")
    assert [path.name for path in folder.glob("images/*")] == ["1_twix.png"]
