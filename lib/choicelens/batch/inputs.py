"""The user's files on which a point depends, and whether they are still as they were.

Those that parameters name are known beforehand, and their digest names the point's folder. Others,
such as the user's modules, are known from the kernel's log, and the point's result lists them.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from choicelens.batch import kernel
from choicelens.datasets.downloads import UNCHECKED
from choicelens.paths import data_folder

Stamps = dict[Path, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Named:
    """A path that a parameter may name, as it was when the sweep began. It need not exist."""

    path: Path
    out: Path  # the sweep's own folder, which is no input
    stamps: Stamps
    fingerprints: list[Any]

    @classmethod
    def now(cls, path: Path, out: Path) -> "Named":
        """Look at the file or the folder."""
        stamps = _stamps(path, out)
        if path in stamps:
            return cls(path, out, stamps, [_sha256(path, stamps[path])])
        # A folder may hold many images, so they are not read.
        listing = [(str(file), file.stat().st_size, file.stat().st_mtime) for file in stamps]
        return cls(path, out, stamps, listing)

    def changed(self) -> bool:
        """Whether anything has been written here since."""
        return _stamps(self.path, self.out) != self.stamps


@dataclass(frozen=True)
class Usage:
    """What a kernel logged."""

    read: list[tuple[Path, str]]  # with the SHA-256 at that moment
    written: set[Path]

    @classmethod
    def parse(cls, log: bytes) -> "Usage":
        """Read the lines of `kernel.UsageLog`."""
        entries = [json.loads(line) for line in log.splitlines()]
        read = [(Path(entry[1]), entry[2]) for entry in entries if entry[0] == "read"]
        return cls(read, {Path(entry[1]) for entry in entries if entry[0] == "wrote"})

    def is_output(self, named: Named) -> bool:
        """Whether this path is where the point puts files, and not where it gets them."""
        root = _absolute(named.path)
        written = {path for path in self.written if path.is_relative_to(root)}
        read = {path for path, _ in self.read if path.is_relative_to(root)}
        if not named.stamps:  # the log misses what compiled code writes, such as `torch.save`
            return read <= written
        return bool(written) and written.isdisjoint(read)

    def read_besides(self, inputs: list[Named]) -> list[tuple[str, str]]:
        """The files read outside these folders. Those that are gone were temporary, or remote."""
        listed = {file for named in inputs for file in named.stamps if file != named.path}
        known = self.written | set(map(_absolute, listed))
        home = Path.cwd()  # relative to it, so that a copy of a project is judged by its own files
        read = [(path, sha) for path, sha in self.read if path not in known and path.is_file()]
        return [(str(x.relative_to(home) if x.is_relative_to(home) else x), sha) for x, sha in read]


def named_by(parameters: dict[str, Any]) -> list[Path]:
    """The paths in parameters. Punctuation, such as `sep="."`, is no name.

    Downloads are not among them, since the library holds their checksums.
    """
    texts = [text for text in _texts(parameters) if re.search(r"\w", text)]
    unchecked = [data_folder() / UNCHECKED] if parameters.get("source") == "real" else []
    return [*map(_expanded, texts), *unchecked]


def watched_by(parameters: dict[str, Any]) -> list[str]:
    """Where the kernel is to log what it opens: the working folder, and what parameters name."""
    texts = [text for text in [".", *_texts(parameters)] if text.strip("/\\")]
    return sorted({str(_absolute(_expanded(text))) for text in texts})


def edited(read: list[tuple[str, str]]) -> list[str]:
    """Those of some files that no longer have the SHA-256 with which they were read."""
    now = {x: _sha256(Path(x), kernel.stamp(Path(x))) for x, _ in read if Path(x).is_file()}
    return [name for name, digest in read if now.get(name) != digest]


@lru_cache(maxsize=100_000)
def _sha256(path: Path, stamp: tuple[int, ...]) -> str:
    """Every point of a sweep asks about the same files."""
    return kernel.sha256(path)


def _stamps(path: Path, out: Path) -> Stamps:
    files: list[Path] = []
    with suppress(OSError):  # text that is too long to be a path
        if path.is_dir():
            files = sorted(path.rglob("*"))
        elif path.is_file():
            files = [path]
        elif "*" in path.name:  # a pattern, such as `waves/*.csv`
            files = sorted(path.parent.glob(re.sub(r"\*+", "*", path.name)))
    stamps = {}
    for file in files:
        own = file != path and ("__pycache__" in file.parts or file.resolve().is_relative_to(out))
        with suppress(FileNotFoundError):  # a running point may have removed it just now
            if not own and file.is_file():
                stamps[file] = kernel.stamp(file)
    return stamps


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _expanded(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib's raises on `~ price`)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (as the kernel logs it, links and all)
