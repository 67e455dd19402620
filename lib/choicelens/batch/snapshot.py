"""A frozen copy of a notebook and the library, and its fingerprint."""

import hashlib
import io
import json
import zipfile
from pathlib import Path
from typing import NamedTuple

import choicelens
from choicelens.batch import results
from choicelens.batch.notebooks import Notebook
from choicelens.paths import course_folder

LIBRARY_SUFFIXES = (".py", ".pyi", ".html", ".toml")


class Snapshot(NamedTuple):
    """The archive that points run from."""

    archive: bytes
    code: str  # a digest of the notebook, the library and the versions of what they run on

    def notebook(self, scratch: str) -> Notebook:
        """The snapshot's own notebook, unpacked into a scratch folder."""
        archive = zipfile.ZipFile(io.BytesIO(self.archive))
        (member,) = (name for name in archive.namelist() if name.startswith("notebook/"))
        return Notebook(Path(archive.extract(member, scratch)))


def take(notebook: Notebook) -> Snapshot:
    """Copy the code as it is now."""
    package = Path(choicelens.__file__).parent
    files = {}
    for path in sorted(package.rglob("*")):
        if path.suffix in LIBRARY_SUFFIXES and not path.is_relative_to(package / "course"):
            files[f"lib/choicelens/{path.relative_to(package).as_posix()}"] = path.read_bytes()
    files |= source_of(notebook)
    code = digest([results.versions(), {name: text.hex() for name, text in files.items()}])
    # Stored results are only shown, so they are no part of the digest.
    for path in course_folder("reports").glob("*.csv"):
        files[f"lib/choicelens/course/reports/{path.name}"] = path.read_bytes()
    return Snapshot(pack(files), code)


def source_of(notebook: Notebook) -> dict[str, bytes]:
    """The notebook as a member of an archive."""
    return {f"notebook/{notebook.source.name}": notebook.source.read_bytes()}


def pack(files: dict[str, bytes]) -> bytes:
    """A zip of these members."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def digest(value: object) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
