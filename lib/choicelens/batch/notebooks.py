"""Finding the course's notebooks, and checking parameters before anything runs."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jupytext
from nbformat import NotebookNode

from choicelens.checkout import course_folder
from choicelens.errors import ChoiceError, require_one_of, unknown

CHOICES = {"source": ["builtin", "real"], "profile": ["quick", "full", "paper"]}
TRUTH_VALUES = {"true": True, "false": False}


@dataclass(frozen=True)
class Notebook:
    """A notebook, by the path of its `.py` source."""

    source: Path

    @property
    def name(self) -> str:
        """Such as `08_lmnl_bias`."""
        return self.source.stem

    def read(self) -> NotebookNode:
        """The cells, unexecuted."""
        return jupytext.read(self.source)

    def defaults(self) -> dict[str, Any]:
        """The literals in the `parameters` cell."""
        cells = [
            cell for cell in self.read().cells if "parameters" in cell.metadata.get("tags", [])
        ]
        statements: list[Any] = [s for cell in cells for s in ast.parse(cell.source).body]
        return {s.targets[0].id: ast.literal_eval(s.value) for s in statements}


def find(numbers: Sequence[str]) -> list[Notebook]:
    """Notebooks by number, name or path; the whole course if none is given."""
    course = sorted(course_folder("notebooks").glob("[0-9][0-9]_*.py"))
    known = {key: path for path in course for key in (path.stem[:2], path.stem)}
    found = []
    for number in numbers:
        if number.endswith((".py", ".ipynb")) and Path(number).with_suffix(".py").is_file():
            found.append(Path(number).with_suffix(".py"))
        elif number.zfill(2) in known:
            found.append(known[number.zfill(2)])
        else:
            raise unknown("notebook", number, [path.stem for path in course])
    return [Notebook(path) for path in found or course]


def parameters_for(notebooks: Sequence[Notebook], given: dict[str, str]) -> list[dict[str, Any]]:
    """For each notebook, the given parameters that it has, as the types of their defaults.

    papermill would only warn of a misspelt name, and would read `false` as a true string.
    """
    defaults = [notebook.defaults() for notebook in notebooks]
    for name in given:
        require_one_of("parameter", name, dict.fromkeys(key for d in defaults for key in d))
    return [
        {name: _convert(name, given[name], d[name]) for name in given if name in d}
        for d in defaults
    ]


def _convert(name: str, text: str, default: object) -> object:
    kind = type(default)
    try:
        value = TRUTH_VALUES[text.lower()] if kind is bool else kind(text)  # type: ignore[call-arg]
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        raise ChoiceError(f"`{name}` must be {wanted}, and is `{text}`.") from None
    if name in CHOICES:
        require_one_of(name, value, CHOICES[name])
    if name == "seed" and int(text) < 0:
        raise ChoiceError(f"`seed` must be 0 or more, and is {text}.")
    return value
