"""Finding the repository that the library was installed from."""

from pathlib import Path


def checkout() -> Path | None:
    """The repository's root, or None if the library runs from an installed wheel."""
    root = Path(__file__).parents[2]
    return root if (root / "notebooks").is_dir() else None


def course_folder(name: str) -> Path:
    """`notebooks` or `reports`: the checkout's own, or the copy that the wheel carries."""
    return (checkout() or Path(__file__).parent / "course") / name
