"""An IPython kernel that logs which of the user's files a notebook uses, and whether it exits.

It is run as a script beside a snapshot of any age, and so imports nothing from choicelens. Each
line of the log is a JSON list: `["read", path, sha256]`, `["wrote", path]`,
`["recorded", name]` or `["exited"]`.
"""

import hashlib
import json
import os
import site
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Any

LOG_FILE, WATCHED_FILE = "kernel.jsonl", "watched.json"
RECORD_EVENT = "choicelens.record"
CODE_SUFFIXES = (".py", ".ipynb")


def sha256(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file is written, even if its content and its date are put back."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


class UsageLog:
    """Follows the user's own code wherever it lies, and other files under the watched paths."""

    def __init__(self, scratch: Path) -> None:
        self.file = (scratch / LOG_FILE).open("a", buffering=1)
        self.watched = _prefixes(json.loads((scratch / WATCHED_FILE).read_bytes()))
        packages = [*site.getsitepackages(), site.getusersitepackages()]
        self.installed = _prefixes([sysconfig.get_path("stdlib"), *packages, str(scratch)])
        self.seen: set[object] = set()

    def add(self, *entry: str) -> None:
        """Write one line."""
        print(json.dumps(entry), file=self.file)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The hook for `sys.addaudithook`."""
        if event == "exec":  # an import from bytecode never opens its source
            self._use(getattr(arguments[0], "co_filename", 0), writing=False)
        elif event == "open":
            self._use(arguments[0], writing=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event == "os.rename":
            self._use(arguments[1], writing=True)
        elif event == RECORD_EVENT:
            self.add("recorded", arguments[0])

    def _use(self, name: Any, *, writing: bool) -> None:
        # An error here would be raised in the notebook. A descriptor, for one, has no path.
        with suppress(OSError, TypeError, ValueError):
            path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (links stay as named)
            if path.startswith(self.installed) or "__pycache__" in path:
                return
            if not (path.endswith(CODE_SUFFIXES) or self._is_watched(path + os.sep)):
                return
            if writing:
                self.add("wrote", path)
                return
            state = (path, stamp(Path(path)))
            if Path(path).is_file() and state not in self.seen:
                self.seen.add(state)  # first, since hashing opens the file too
                self.add("read", path, sha256(Path(path)))

    def _is_watched(self, path: str) -> bool:
        """Hidden folders below a watched one hold caches and settings, and are left out."""
        below = [path.removeprefix(root) for root in self.watched if path.startswith(root)]
        return any(f"{os.sep}." not in os.sep + rest for rest in below)


def _prefixes(folders: list[str]) -> tuple[str, ...]:
    return tuple(folder + os.sep for folder in folders)


def main() -> None:
    """Serve the connection that the command line names."""
    if not sys.flags.safe_path:
        del sys.path[0]  # the scratch folder; IPython adds the working folder itself
    from ipykernel.kernelapp import IPKernelApp

    log = UsageLog(Path(__file__).parent)
    app: Any = IPKernelApp.instance()
    app.initialize()

    def note_exit(result: Any) -> None:
        if app.shell.exit_now or isinstance(result.error_in_exec, SystemExit):
            log.add("exited")

    app.shell.events.register("post_run_cell", note_exit)
    sys.addaudithook(log.audit)
    app.start()


if __name__ == "__main__":
    main()
