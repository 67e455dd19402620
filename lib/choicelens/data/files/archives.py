"""Compressed files, and the limits on their size."""

import bz2
import csv
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from choicelens.errors import ChoiceError, listing

MAX_FILE_BYTES = 4 * 2**30
# Tables compress by a factor of about ten, so a small file that expands beyond this is a mistake.
ALWAYS_EXPANDED_BYTES = 2**30
MOST_EXPANSION = 20
OPENERS: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path, mode: pa.input_stream(path, compression="zstd"),
}
# What a damaged file raises, whatever its format. Broken XML in a workbook is a SyntaxError.
READ_ERRORS = (
    ValueError, KeyError, OSError, EOFError, SyntaxError,
    csv.Error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


def check_size(path: Path, expanded_bytes: int) -> None:
    """Refuse a file whose content is too large, by itself or for the file's size on disk."""
    limit = min(MAX_FILE_BYTES, max(ALWAYS_EXPANDED_BYTES, MOST_EXPANSION * path.stat().st_size))
    if expanded_bytes > limit:
        raise ChoiceError(
            f"The content of `{path}` is over the limit of {limit / 2**30:.3g} GiB. Pass a "
            "DataFrame of what you need."
        )


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain or compressed file, or of the table inside an archive."""
    suffix = path.suffix.lower()
    if suffix == ".tgz" or ".tar" in map(str.lower, path.suffixes[-2:]):
        with tarfile.open(path) as tar:
            # Listing the rest would expand the whole archive, so the first file is the table.
            members = (member for member in tar if member.isfile() and _is_content(member.name))
            file = next(map(tar.extractfile, members), None)
            if file is None:
                raise ValueError("the archive holds no table")
            yield file
    elif suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [x for x in archive.namelist() if not x.endswith("/") and _is_content(x)]
            if len(files) != 1:
                raise ValueError(f"it must hold one file, and holds {listing(files) or 'none'}")
            with archive.open(files[0]) as file:
                yield file
    else:
        with OPENERS.get(suffix, open)(path, "rb") as file:
            yield file


def _is_content(name: str) -> bool:
    """Whether a member is a real file. macOS adds a `._name.csv` of metadata for each."""
    return not Path(name).name.startswith(".")


def content(path: Path) -> bytes:
    """All the bytes that `opened` gives, unless they are over the limit."""
    buffer = io.BytesIO()
    with opened(path) as file:
        while piece := file.read(2**24):
            buffer.write(piece)
            check_size(path, buffer.tell())
    return buffer.getvalue()
