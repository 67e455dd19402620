"""Finding the course's notebooks, and checking parameters before anything runs."""

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from nbformat import NotebookNode

from choicelens.checkout import course_folder
from choicelens.errors import ChoiceError, require_one_of, unknown
from choicelens.logit.storage import write_atomically

# A parameter has one meaning in every notebook, and so one range.
CHOICES = {
    "source": ["builtin", "real"],
    "profile": ["quick", "full", "paper"],
    "mask_kind": ["inpaint", "black"],
}
RANGES = {"seed": (0, 2**32 - 1), "mask_scale": (0, 1), "congruence": (0, 1), "weight": (0, 10**6)}
MOST_POINTS = 100_000
TRUTH_VALUES = {"true": True, "false": False}


@dataclass(frozen=True)
class Notebook:
    """A notebook, by the path of its source: a `.py` file, or an `.ipynb` that has none."""

    source: Path

    @property
    def name(self) -> str:
        """Such as `08_lmnl_bias`."""
        return self.source.stem

    def read(self) -> NotebookNode:
        """The cells, unexecuted."""
        return jupytext.read(self.source)

    def copy_to(self, folder: Path) -> Path | None:
        """Write an unexecuted `.ipynb`, unless the folder has this notebook already."""
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.glob(f"{self.name}.*")):
            return None
        write_atomically(
            path := folder / f"{self.name}.ipynb", nbformat.writes(self.read()).encode()
        )
        return path

    def defaults(self) -> dict[str, Any]:
        """The literals in the `parameters` cell."""
        cells = [
            cell for cell in self.read().cells if "parameters" in cell.metadata.get("tags", [])
        ]
        statements: list[Any] = [s for cell in cells for s in ast.parse(cell.source).body]
        try:
            return {
                (getattr(s, "target", None) or s.targets[0]).id: ast.literal_eval(s.value)
                for s in statements
            }
        except (AttributeError, ValueError) as error:
            raise ChoiceError(
                f"The `parameters` cell of {self.name} may hold only lines such as `seed = 0`."
            ) from error


def find(numbers: Sequence[str]) -> list[Notebook]:
    """Notebooks by number, name or path; the whole course if none is given."""
    course = sorted(course_folder("notebooks").glob("[0-9][0-9]_*.py"))
    known = {key: path for path in course for key in (path.stem[:2], path.stem)}
    found = []
    for number in numbers:
        if number.endswith((".py", ".ipynb")) and Path(number).with_suffix(".py").is_file():
            found.append(Path(number).with_suffix(".py"))
        elif number.endswith(".ipynb") and Path(number).is_file():
            found.append(Path(number))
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


def grid_for(
    notebook: Notebook, grids: Sequence[str], fixed: Sequence[Sequence[str]]
) -> tuple[list[str], list[dict[str, Any]]]:
    """The names in some `NAME=V1,V2` grids, and their product with the fixed parameters."""
    texts = [
        (name.strip(), values.split(",")) for name, _, values in (g.partition("=") for g in grids)
    ]
    defaults = notebook.defaults()
    axes: dict[str, list[object]] = {}
    for name, values in [*texts, *((name, [value]) for name, value in fixed)]:
        require_one_of("parameter", name, defaults)
        if name in axes:
            raise ChoiceError(f"`{name}` is given twice. List all its values in one --grid.")
        if len(axes) < len(texts) and not all(map(str.strip, values)):
            raise ChoiceError(f"The grid of `{name}` lacks a value. Write it as {name}=V1,V2.")
        converted = [_convert(name, value.strip(), defaults[name]) for value in values]
        axes[name] = [x for i, x in enumerate(converted) if x not in converted[:i]]
    if (size := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise ChoiceError(f"The grid has {size:,} points, over the limit of {MOST_POINTS:,}.")
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return [name for name, _ in texts], points


def _convert(name: str, text: str, default: object) -> object:
    kind: type = str if default is None else type(default)
    if kind not in (bool, int, float, str):
        raise ChoiceError(f"`{name}` is a {kind.__name__}, which cannot be set from a command.")
    try:
        value = TRUTH_VALUES[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        raise ChoiceError(f"`{name}` must be {wanted}, and is `{text}`.") from None
    if name in CHOICES:
        require_one_of(name, value, CHOICES[name])
    if isinstance(value, float) and not math.isfinite(value):
        raise ChoiceError(f"`{name}` must be a finite number, and is `{text}`.")
    if (
        name in RANGES
        and not isinstance(value, str)
        and not RANGES[name][0] <= value <= RANGES[name][1]
    ):
        raise ChoiceError(
            "`{}` must lie between {} and {}, and is {}.".format(name, *RANGES[name], text)
        )
    return value
