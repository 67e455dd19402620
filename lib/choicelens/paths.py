"""Where files are kept, and writing one so that it is never seen half done."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def checkout() -> Path | None:
    """The repository's root, or None if the library runs from an installed wheel."""
    root = Path(__file__).parents[2]
    return root if (root / "notebooks").is_dir() else None


def course_folder(name: str) -> Path:
    """`notebooks` or `reports`: the checkout's own, or the copy that the wheel carries."""
    return (checkout() or Path(__file__).parent / "course") / name


def data_folder() -> Path:
    """`CHOICELENS_DATA` if set, else the checkout's `data/`, else the user's cache."""
    if named := os.environ.get("CHOICELENS_DATA"):
        return Path(named).expanduser()
    root = checkout()
    return user_cache_path("choicelens") if root is None else root / "data"


def cache_folder() -> Path:
    """`CHOICELENS_CACHE` if set, else the user's cache."""
    return Path(os.environ.get("CHOICELENS_CACHE") or user_cache_path("choicelens")).expanduser()


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a reader finds the old content or the new, and never a part."""
    partial = path.with_name(f".choicelens-{uuid.uuid4().hex}.partial")  # nobody else's name
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()
