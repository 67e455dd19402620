"""One point of a sweep, and the folder that it alone writes."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from choicelens.batch import inputs, kernel, table_text, worker
from choicelens.batch.results import RESULT_FILE
from choicelens.errors import listing
from choicelens.paths import write_atomically


class Result(NamedTuple):
    """What a point recorded."""

    parameters: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    facts: dict[str, Any]  # its seconds, and the versions of packages
    read: list[tuple[str, str]]  # the user's files that it read, each with its SHA-256


class Point(NamedTuple):
    """One run of the notebook."""

    notebook: str
    given: dict[str, Any]  # only these are injected, so that a default keeps its type
    parameters: dict[str, Any]  # with the defaults, as JSON can hold them
    named: list[inputs.Named]
    folder: Path

    def result(self) -> Result | None:
        """None if the point has yet to succeed on the user's files as they are now."""
        stored = self._stored()
        return None if stored is None or inputs.edited(stored.read) else stored

    def why_missing(self) -> str:
        """For a point without a result, the reason or the file that gives it."""
        stored = self._stored()
        if (self.folder / worker.TRACEBACK_FILE).exists():
            return str(self.folder / worker.TRACEBACK_FILE)
        if stored:
            return f"{self.folder.name}: {listing(inputs.edited(stored.read))} changed meanwhile."
        return f"{self.folder.name}: not run, since a file that it names changed meanwhile."

    def store(self, files: dict[str, bytes]) -> set[inputs.Named]:
        """Keep what a run left, unless named files have changed meanwhile. Return those."""
        usage = inputs.Usage.parse(files.pop(kernel.LOG_FILE, b""))
        sources = [named for named in self.named if not usage.is_output(named)]
        changed = {named for named in sources if RESULT_FILE in files and named.changed()}
        if changed:
            paths = listing(named.path for named in changed)
            files = worker.failure(
                f"{paths} changed while the sweep ran, so this result is discarded. If the "
                "notebook itself writes there, name a path that does not exist yet."
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        for stale in (self.notebook + worker.FAILED_SUFFIX, worker.TRACEBACK_FILE):
            (self.folder / stale).unlink(missing_ok=True)
        for name in files.keys() - {worker.REASON_FILE, RESULT_FILE}:
            write_atomically(self.folder / Path(name).name, files[name])
        if RESULT_FILE in files:  # last, since it marks the point as done
            labels = {"parameters": self.parameters, "read": usage.read_besides(sources)}
            document = json.loads(files[RESULT_FILE]) | labels
            write_atomically(self.folder / RESULT_FILE, json.dumps(document, indent=1).encode())
        return changed

    def _stored(self) -> Result | None:
        try:
            document = json.loads((self.folder / RESULT_FILE).read_bytes())
            tables = {name: table_text.decode(text) for name, text in document["tables"].items()}
            facts = document["facts"] | {"seconds": float(document["facts"]["seconds"])}
            read = [(str(name), digest) for name, digest in document.get("read", [])]
            if "read" not in document and self._exited():  # release 0.1.0 called that done
                return None
        except (FileNotFoundError, AttributeError, LookupError, TypeError, ValueError):
            return None  # a damaged result is as good as none
        return Result(self.parameters, tables, facts, read)

    def _exited(self) -> bool:
        executed = self.folder / f"{self.notebook}.ipynb"
        return executed.exists() and b'"ename": "SystemExit"' in executed.read_bytes()
