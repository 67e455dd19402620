"""Compressed files, and the limits on their size."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from choicelens.errors import ChoiceError, listing

MAX_FILE_BYTES = 4 * 2**30
# Tables compress by a factor of about ten, so a small file that expands beyond this is a mistake.
ALWAYS_EXPANDED_BYTES, MOST_EXPANSION = 2**30, 20
OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
}
ARCHIVE_ERRORS = (EOFError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


def expansion_limit(path: Path) -> int:
    """The most bytes that a file may hold once it is expanded."""
    return min(MAX_FILE_BYTES, max(ALWAYS_EXPANDED_BYTES, MOST_EXPANSION * path.stat().st_size))


def check_size(path: Path, expanded: int) -> None:
    """Refuse a file whose content has more bytes than its limit."""
    if expanded > expansion_limit(path):
        raise ChoiceError(
            f"The content of `{path}` is over the limit of {expansion_limit(path) / 2**30:.3g} "
            "GiB. Pass a DataFrame of what you need."
        )


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain or compressed file, or of the table inside an archive."""
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] or [""]
    with ExitStack() as stack:
        if ".tar" in suffixes or suffixes[-1] == ".tgz":
            tar = stack.enter_context(tarfile.open(path))
            # Listing the rest would expand the whole archive, so the first file is the table.
            members = (member for member in tar if member.isfile() and _is_content(member.name))
            if (first := next(members, None)) is None or not (file := tar.extractfile(first)):
                raise ValueError("the archive holds no table")
            yield file
        elif suffixes[-1] == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            files = [x.filename for x in archive.infolist() if not x.is_dir()]
            if len(files := [*filter(_is_content, files)]) != 1:
                raise ValueError(f"it must hold one file, and holds {listing(files) or 'none'}")
            yield stack.enter_context(archive.open(files[0]))
        else:
            opener = OPENERS.get(suffixes[-1], lambda plain: plain.open("rb"))
            yield stack.enter_context(opener(path))


def _is_content(name: str) -> bool:
    """Whether a member is a real file. macOS adds a `._name.csv` of metadata for each."""
    return not Path(name).name.startswith(".")


def content(path: Path) -> bytes:
    """All the bytes that `opened` gives, unless they are over the limit."""
    pieces, size = [], 0
    with opened(path) as file:
        while piece := file.read(2**24):
            pieces.append(piece)
            check_size(path, size := size + len(piece))
    return b"".join(pieces)
