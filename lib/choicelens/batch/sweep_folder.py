"""What a sweep keeps on disk. Every file appears in one step, so no kill leaves half of one."""

import hashlib
import json
import re
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from choicelens.batch import inputs, kernel, results, snapshot
from choicelens.batch.sweep_point import Point
from choicelens.batch.sweep_report import FIGURE_FILE, TABLE_FILE
from choicelens.errors import ChoiceError, listing
from choicelens.paths import write_atomically

FORMAT_VERSION = 2
MANIFEST, LOCK = "sweep.json", ".lock"


class SweepFolder(NamedTuple):
    """`sweep.json`, the snapshot and the reports that it names, and a folder for each point."""

    path: Path
    notebook: str

    def require_usable(self) -> None:
        """Refuse a folder in which somebody else's files would be overwritten."""
        # Taking a lock may empty its file.
        taken = [name for name in (TABLE_FILE, FIGURE_FILE, LOCK) if _has_content(self.path / name)]
        if taken and not (self.path / MANIFEST).exists():
            raise ChoiceError(
                f"`{self.path}` holds {listing(taken)}, but no sweep. Choose another --out."
            )

    def kept(self) -> snapshot.Snapshot:
        """The snapshot that the sweep began with."""
        if not (self.path / MANIFEST).is_file():
            raise ChoiceError(f"`{self.path}` holds no sweep to continue.")
        code = self._manifest()["code"]
        try:
            zipfile.ZipFile(self._archive(code)).close()
        except (OSError, zipfile.BadZipFile) as error:
            raise self._cannot_continue(error) from error
        return snapshot.Snapshot(self._archive(code).read_bytes(), code)

    def adopt(self, current: snapshot.Snapshot) -> None:
        """Run from this snapshot, unless results of another are here."""
        begun = (self.path / MANIFEST).exists()
        if begun and self.kept().code != current.code and any(self._result_files()):
            raise ChoiceError(
                f"The notebook, the library or a package has changed since the results in "
                f"`{self.path}` were made. Add --continue to go on with the code as it was, or "
                "choose another --out for the code as it is."
            )
        written = self._manifest()["written"] if begun else []
        self._require_own([TABLE_FILE, FIGURE_FILE], written)
        write_atomically(self._archive(current.code), current.archive)
        self._write_manifest(current.code, written)

    def points(
        self, grid: Sequence[dict[str, Any]], defaults: dict[str, Any], code: str
    ) -> list[Point]:
        """A point for each set of parameters. Other code, data or parameters get other folders."""
        out = self.path.resolve()
        look_at = cache(lambda path: inputs.Named.now(path, out))
        defaults = {name: _storable(value) for name, value in defaults.items()}
        points = []
        for given in grid:
            every = defaults | given
            named = [look_at(path) for path in inputs.named_by(every)]
            contents = snapshot.digest([each for path in named for each in path.fingerprints])
            key = snapshot.digest([code, every, contents])
            label = "_".join(f"{name}={x}" for name, x in every.items() if x != defaults[name])
            label = re.sub(r"[^\w=.-]", "-", label or "defaults", flags=re.ASCII)[:80]
            folder = self.path / "points" / f"{label}_{key}"
            points.append(Point(self.notebook, given, every, named, folder))
        return points

    def publish(self, reports: dict[str, bytes]) -> None:
        """Replace the sweep's earlier reports by these files, and touch no other."""
        manifest = self._manifest()
        earlier = manifest["written"]
        self._require_own(reports, earlier)
        current = [[name, hashlib.sha256(content).hexdigest()] for name, content in reports.items()]
        # Both are listed meanwhile, so that after a kill either is known as the sweep's own.
        self._write_manifest(manifest["code"], earlier + current)
        for name, content in reports.items():
            write_atomically(self.path / name, content)
        for name in {Path(name).name for name, _ in earlier} - reports.keys():
            if self._entry(name) in earlier:
                (self.path / name).unlink()
        self._write_manifest(manifest["code"], current)

    def _require_own(self, names: Iterable[str], written: list[Any]) -> None:
        for name in names:
            if (self.path / name).exists() and self._entry(name) not in written:
                raise ChoiceError(
                    f"`{self.path / name}` has been edited, or is not from this sweep, and would "
                    "be overwritten. Move it and give the same command: finished points are kept."
                )

    def _entry(self, name: str) -> list[str] | None:
        """A file as the manifest would list it."""
        return [name, kernel.sha256(self.path / name)] if (self.path / name).is_file() else None

    def _manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise ValueError("a newer choicelens wrote it")
            if manifest["notebook"] != self.notebook:
                raise ValueError(f"it is of {manifest['notebook']}")
            if manifest["format_version"] == 1:
                manifest["written"] = self._written_by_version_1()
            written = [[str(name), digest] for name, digest in manifest["written"]]
            return {"code": manifest["code"], "written": written}
        except (ValueError, KeyError, TypeError, OSError) as error:
            raise self._cannot_continue(error) from error

    def _write_manifest(self, code: str, written: list[Any]) -> None:
        manifest = {"format_version": FORMAT_VERSION, "notebook": self.notebook, "code": code}
        text = json.dumps(manifest | {"written": written}, indent=1)
        write_atomically(self.path / MANIFEST, text.encode())

    def _written_by_version_1(self) -> list[Any]:
        """It kept no list, but named its reports after the tables of its points."""
        names = set()
        for path in self._result_files():
            names |= {TABLE_FILE, FIGURE_FILE}
            with suppress(KeyError, TypeError, ValueError):  # a damaged point is run again
                _, *further = json.loads(path.read_bytes())["tables"]
                names |= {f"results-{re.sub(r'[^A-Za-z0-9_]', '-', key)}.csv" for key in further}
        return list(filter(None, map(self._entry, sorted(names))))

    def _cannot_continue(self, cause: Exception) -> ChoiceError:
        return ChoiceError(
            f"The sweep in `{self.path}` cannot be continued: {cause}. Choose another --out."
        )

    def _result_files(self) -> Iterable[Path]:
        return self.path.glob(f"points/*/{results.RESULT_FILE}")

    def _archive(self, code: str) -> Path:
        return self.path / f"snapshot-{code}.zip"


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _storable(default: Any) -> Any:
    """A default as it labels a point: itself if JSON can hold it, and otherwise as text."""
    try:
        json.dumps(default, sort_keys=True)
    except TypeError:
        return repr(sorted(default, key=repr) if isinstance(default, set) else default)
    return default
