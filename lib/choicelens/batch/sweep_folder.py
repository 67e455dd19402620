"""What a sweep keeps on disk. Every file appears in one step, so no kill leaves half of one."""

import io
import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from choicelens.batch import snapshot
from choicelens.batch.notebooks import Notebook
from choicelens.batch.results import RESULT_FILE
from choicelens.batch.worker import TRACEBACK_FILE
from choicelens.errors import ChoiceError
from choicelens.logit.storage import write_atomically

FORMAT_VERSION = 1
MANIFEST, LOCK = "sweep.json", ".lock"


class Point(NamedTuple):
    """Every parameter of one run, and the folder that it alone writes."""

    parameters: dict[str, Any]
    folder: Path

    def result(self) -> dict[str, Any] | None:
        """What the point recorded, or None if it has yet to succeed."""
        try:
            return json.loads((self.folder / RESULT_FILE).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def store(self, files: dict[str, bytes]) -> None:
        """Keep what a run left. The result goes last, since it marks the point as done."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for stale in [*self.folder.glob("*.failed.ipynb"), self.folder / TRACEBACK_FILE]:
            stale.unlink(missing_ok=True)
        for name in sorted(files, key=lambda name: name == RESULT_FILE):
            write_atomically(self.folder / Path(name).name, files[name])


@dataclass(frozen=True)
class SweepFolder:
    """`sweep.json`, the snapshot that it names, and a folder for each point."""

    path: Path

    def require_usable(self) -> None:
        """Refuse a folder in which somebody else's results would be overwritten."""
        if not (self.path / MANIFEST).exists() and any(self.path.glob("results*.*")):
            raise ChoiceError(f"`{self.path}` holds results, but no sweep. Choose another --out.")

    def kept(self, name: str) -> snapshot.Snapshot:
        """The snapshot of the notebook with this name that the sweep began with."""
        if not (self.path / MANIFEST).is_file():
            raise ChoiceError(f"`{self.path}` holds no sweep to continue.")
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise ValueError("a newer choicelens wrote it")
            if manifest["notebook"] != name:
                raise ValueError(f"it is of {manifest['notebook']}")
            archive = self._archive(manifest["code"]).read_bytes()
            zipfile.ZipFile(io.BytesIO(archive))
        except (ValueError, KeyError, TypeError, OSError, zipfile.BadZipFile) as error:
            raise ChoiceError(
                f"The sweep in `{self.path}` cannot be continued: {error}. Choose another --out."
            ) from error
        return snapshot.Snapshot(archive, manifest["code"])

    def adopt(self, name: str, current: snapshot.Snapshot) -> None:
        """Run from this snapshot, unless results of another are here."""
        begun = (self.path / MANIFEST).exists() and self.kept(name).code != current.code
        if begun and any(self.path.glob(f"points/*/{RESULT_FILE}")):
            raise ChoiceError(
                f"The notebook, the library or a package has changed since the results in "
                f"`{self.path}` were made. Add --continue to go on with the code as it was, or "
                "choose another --out for the code as it is."
            )
        write_atomically(self._archive(current.code), current.archive)
        manifest = {"format_version": FORMAT_VERSION, "notebook": name, "code": current.code}
        write_atomically(self.path / MANIFEST, json.dumps(manifest, indent=1).encode())

    def point(self, parameters: dict[str, Any], defaults: dict[str, Any], code: str) -> Point:
        """The point with these parameters. Other code, data or parameters get another folder."""
        every = defaults | parameters
        key = snapshot.digest([code, every, snapshot.data_digest(every, self.path.resolve())])
        label = "_".join(f"{name}={x}" for name, x in every.items() if x != defaults[name])
        label = re.sub(r"[^\w=.-]", "-", label or "defaults", flags=re.ASCII)[:80]
        return Point(every, self.path / "points" / f"{label}_{key}")

    def _archive(self, code: str) -> Path:
        return self.path / f"snapshot-{code}.zip"


def notebook_in(frozen: snapshot.Snapshot, scratch: str) -> Notebook:
    """The snapshot's own notebook, unpacked into a scratch folder."""
    archive = zipfile.ZipFile(io.BytesIO(frozen.archive))
    (member,) = (name for name in archive.namelist() if name.startswith("notebook/"))
    return Notebook(Path(archive.extract(member, scratch)))
