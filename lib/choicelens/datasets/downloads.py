"""Finding the real data files, and fetching those that are missing."""

import hashlib
import tomllib
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from choicelens.errors import ChoiceError
from choicelens.paths import data_folder, write_atomically

RETRIES = 2
TIMEOUT_SECONDS = 30  # of silence from the server
SOURCES = tomllib.loads(Path(__file__).with_name("sources.toml").read_text("utf-8"))
UNCHECKED = "nhts2017_hhpub.csv.gz"  # a member of the NHTS's zip, which users may unpack themselves


def fetch(name: str) -> Path:
    """The path of a data file, downloaded first if it is missing, with its checksum verified."""
    url, checksum = SOURCES["files"][name]["url"], SOURCES["files"][name]["sha256"]
    path = data_folder() / name
    by_hand = f"Download {url} yourself and save it as `{path}`."
    if path.exists():
        # pooch would overwrite the file, which may be the user's own work.
        if hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
            return path
        raise ChoiceError(f"`{path}` is not the published file: its checksum differs. {by_hand}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
            # Only its owner may read pooch's file, whereas a new one follows the umask.
            write_atomically(path, download(url, scratch, name, checksum).read_bytes())
    except (OSError, ValueError) as error:
        raise ChoiceError(f"`{name}` could not be downloaded ({error}). {by_hand}") from error
    return path


def download(url: str, folder: str, name: str, checksum: str | None = None) -> Path:
    """Save an address as a file, with a progress bar, trying again if that fails.

    Raises
    ------
    OSError
        If the last attempt fails too.
    ValueError
        If its content does not have this SHA-256.
    """
    # In a notebook without widgets, pooch's tqdm warns on import and then shows a plain bar.
    with warnings.catch_warnings(action="ignore"):
        import pooch

    store = pooch.Pooch(folder, "", {name: checksum}, {name: url}, retry_if_failed=RETRIES)
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
    return Path(store.fetch(name, downloader=downloader))
