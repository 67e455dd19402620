"""Finding and reading notebooks, and the cells that hold their parameters."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from nbformat import NotebookNode

from choicelens.errors import ChoiceError, unknown
from choicelens.paths import course_folder, write_atomically

INJECTED_TAG = "injected-parameters"
# The values that an earlier run injected are the defaults of the notebook that it left.
PARAMETER_TAGS = {"parameters", INJECTED_TAG}


@dataclass(frozen=True)
class Notebook:
    """A notebook, by the path of its source: a `.py` or an `.ipynb` file."""

    source: Path

    @property
    def name(self) -> str:
        """Such as `08_lmnl_bias`."""
        return self.source.stem

    def read(self) -> NotebookNode:
        """The cells, as the file has them."""
        try:
            return jupytext.read(self.source)
        except (ValueError, AttributeError, OSError, nbformat.ValidationError) as error:
            raise ChoiceError(f"`{self.source}` cannot be read as a notebook: {error}") from error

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
        """The literals in the `parameters` cells."""
        return {name: x for cell in self.read().cells for name, x in self._literals(cell).items()}

    def annotations(self) -> dict[str, str]:
        """The types that the `parameters` cells declare, as they are written."""
        return {
            ast.unparse(statement.target): ast.unparse(statement.annotation)
            for cell in self.read().cells
            if self._literals(cell)
            for statement in ast.parse(cell.source).body
            if isinstance(statement, ast.AnnAssign)
        }

    def with_parameters(self, parameters: dict[str, Any]) -> NotebookNode:
        """The cells, with each given value set after every cell that gives it a default.

        papermill would set them after the first such cell only.
        """
        notebook, cells = self.read(), []
        for cell in notebook.cells:
            cells.append(cell)
            names = [name for name in self._literals(cell) if name in parameters]
            if lines := [f"{name} = {parameters[name]!r}" for name in names]:
                source = "\n".join(["# Parameters", *lines])
                cells.append(nbformat.v4.new_code_cell(source, metadata={"tags": [INJECTED_TAG]}))
        notebook.cells = cells
        return notebook

    def _literals(self, cell: NotebookNode) -> dict[str, Any]:
        if cell.cell_type != "code" or not PARAMETER_TAGS & tags(cell):
            return {}
        try:
            return dict(map(_assignment, ast.parse(cell.source).body))
        except (SyntaxError, TypeError, ValueError) as error:
            raise ChoiceError(
                f"The `parameters` cell of {self.name} may hold only lines such as `seed = 0`."
            ) from error


def tags(cell: NotebookNode) -> set[str]:
    """Those of a cell, which may have none."""
    return set(cell.metadata.get("tags", []))


def find(numbers: Sequence[str]) -> list[Notebook]:
    """Notebooks by number, name or path; the whole course if none is given."""
    course = sorted(course_folder("notebooks").glob("[0-9][0-9]_*.py"))
    known = {key: path for path in course for key in (path.stem[:2], path.stem)}
    found: dict[str, Path] = {}
    for number in numbers:
        if number.endswith((".py", ".ipynb")) and Path(number).is_file():
            path = Path(number)
        elif number.zfill(2) in known:
            path = known[number.zfill(2)]
        else:
            raise unknown("notebook", number, [path.stem for path in course])
        if not (other := found.setdefault(path.stem, path)).samefile(path):
            raise ChoiceError(
                f"`{other}` and `{path}` would both be saved as `{path.stem}.ipynb`. Run each with "
                "an --out of its own."
            )
    return [Notebook(path) for path in found.values() or course]


def _assignment(statement: ast.stmt) -> tuple[str, Any]:
    match statement:
        case (
            ast.Assign(targets=[ast.Name(name)], value=value)
            | ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value)
        ):
            return name, ast.literal_eval(value)
    raise ValueError("not the assignment of one name")
