"""A frozen copy of a notebook and the library, and fingerprints of the code and the data."""

import hashlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import choicelens
from choicelens.batch import results
from choicelens.batch.notebooks import Notebook
from choicelens.checkout import course_folder
from choicelens.data.downloads import UNCHECKED, data_folder


class Snapshot(NamedTuple):
    """The archive that points run from."""

    archive: bytes
    code: str  # a digest of the notebook, the library and the versions of what they run on


def take(notebook: Notebook) -> Snapshot:
    """Copy the code as it is now."""
    package = Path(choicelens.__file__).parent
    files = {
        f"lib/choicelens/{path.relative_to(package).as_posix()}": path.read_bytes()
        for path in sorted([*package.rglob("*.py"), *package.rglob("*.pyi")])
        if not path.is_relative_to(package / "course")
    }
    files[f"notebook/{notebook.source.name}"] = notebook.source.read_bytes()
    code = digest([results.versions(), {name: text.hex() for name, text in files.items()}])
    # Stored results are only shown, so they are no part of the digest.
    for path in course_folder("reports").glob("*.csv"):
        files[f"lib/choicelens/course/reports/{path.name}"] = path.read_bytes()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Snapshot(buffer.getvalue(), code)


def data_digest(parameters: dict[str, Any], out: Path) -> str:
    """A digest of the files and folders that parameters name, outside the sweep's own folder.

    Downloads need none, since the library holds their checksums.
    """
    named = [Path(value) for value in parameters.values() if isinstance(value, str) and value]
    if parameters.get("source") == "real":
        named.append(data_folder() / UNCHECKED)
    found: list[Any] = []
    for path in named:
        if path.is_file():
            with path.open("rb") as file:
                found.append(hashlib.file_digest(file, "sha256").hexdigest())
        elif path.is_dir():  # perhaps of many images, so they are not read
            inside = (p for p in sorted(path.rglob("*")) if not p.resolve().is_relative_to(out))
            found += [(str(p), p.stat().st_size, p.stat().st_mtime) for p in inside if p.is_file()]
    return digest(found)


def digest(value: object) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
