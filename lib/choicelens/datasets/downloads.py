"""Finding the real data files, and fetching those that are missing."""

import hashlib
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from choicelens.errors import ChoiceError
from choicelens.paths import data_folder, write_atomically

RETRIES = 2
TIMEOUT_SECONDS = 30  # of silence from the server
RAW = "https://raw.githubusercontent.com"
SWISSMETRO = (
    f"{RAW}/BSifringer/EnhancedDCM/d079c289c12a77dd304aeddffdd077155e38a235"
    "/ready_example/swissmetro_paper"
)
LARCH = f"{RAW}/driftlesslabs/larch/5a415e052c4393e015e8b9ec87fe86e0389dda6f"
ADULT = f"{RAW}/jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f"
URLS = {
    "moral_machine_us_sample.csv.gz": (
        f"{RAW}/davidbroska/MixedSubjects/6b37696c2e39fce5f6dcac1387aec61c3c72cf43"
        "/Data/5_SurveySampleLLM.csv.gz"
    ),
    "MTCwork.csv.gz": f"{LARCH}/src/larch/data_warehouse/MTCwork.csv.gz",
    "swissmetro.dat": f"{SWISSMETRO}/swissmetro.dat",
    "swissmetro_train.dat": f"{SWISSMETRO}/swissmetro_train.dat",
    "swissmetro_test.dat": f"{SWISSMETRO}/swissmetro_test.dat",
    "adult-train.csv": f"{ADULT}/adult-train.csv",
    "adult-test.csv": f"{ADULT}/adult-test.csv",
    "nhts2017_csv.zip": "https://nhts.ornl.gov/media/2016/download/csv.zip",
}
SHA256 = {
    "moral_machine_us_sample.csv.gz": (
        "2261c3e53e31741e685dbef2e8cf64eb2336d2e59b2657a4aaac6050fb86b696"
    ),
    "MTCwork.csv.gz": "f773164b063f34e1725b738b99fd68e0cdf8941ada76d423d13432cbaae68b83",
    "swissmetro.dat": "27432693cf052985d79a950b4b888be3efca798fc89b0d3ffefe40608ede00f2",
    "swissmetro_train.dat": "64cc5f69174c691dfb4868e0d31e24334780680ca68e2c19f254f5b4c7954ce8",
    "swissmetro_test.dat": "61cc4155abbdaaa90557243d1ab082b91f0b8ec2ea64dc5e084f0a4ef7c5728c",
    "adult-train.csv": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    "adult-test.csv": "72567b94f5c1a6f8501377dd80f93892c3848ff071cf91ba47e00b0785a28074",
    "nhts2017_csv.zip": "4f1917d9470fbf351c325ee9fe7d4cdbf71715775d0e0c974ca57861b4d8704d",
}
UNCHECKED = "nhts2017_hhpub.csv.gz"  # a member of that zip, which users may unpack themselves


def fetch(name: str) -> Path:
    """The path of a data file, downloaded first if it is missing, with its checksum verified."""
    url, checksum = URLS[name], SHA256[name]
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
