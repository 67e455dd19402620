"""Finding and reading notebooks, and the cells that hold their parameters."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jupytext
import nbformat
from nbformat import NotebookNode

from choicelens.errors import ChoiceError, unknown
from choicelens.paths import course_folder, write_atomically

INJECTED_TAG = "injected-parameters"
# The values that an earlier run injected are the defaults of the notebook that it left.
PARAMETER_TAGS = {"parameters", INJECTED_TAG}


class Parameter(NamedTuple):
    """One line of a `parameters` cell."""

    name: str
    default: Any
    annotation: str  # as it is written, or empty


class Notebook(NamedTuple):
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
        path = folder / f"{self.name}.ipynb"
        write_atomically(path, nbformat.writes(self.read()).encode())
        return path

    def parameters(self) -> list[Parameter]:
        """What the `parameters` cells assign, in order. A name may come more than once."""
        return [parameter for cell in self.read().cells for parameter in self._assigned(cell)]

    def defaults(self) -> dict[str, Any]:
        """The last value that those cells give to each name."""
        return {parameter.name: parameter.default for parameter in self.parameters()}

    def with_parameters(self, parameters: dict[str, Any]) -> NotebookNode:
        """The cells, with each given value set after every cell that gives it a default.

        papermill would set them after the first such cell only.
        """
        notebook = self.read()
        cells = []
        for cell in notebook.cells:
            cells.append(cell)
            names = dict.fromkeys(parameter.name for parameter in self._assigned(cell))
            lines = [f"{name} = {parameters[name]!r}" for name in names if name in parameters]
            if lines:
                source = "\n".join(["# Parameters", *lines])
                cells.append(nbformat.v4.new_code_cell(source, metadata={"tags": [INJECTED_TAG]}))
        notebook.cells = cells
        return notebook

    def _assigned(self, cell: NotebookNode) -> list[Parameter]:
        if cell.cell_type != "code" or not PARAMETER_TAGS & tags(cell):
            return []
        try:
            return [_parameter(statement) for statement in ast.parse(cell.source).body]
        except (SyntaxError, TypeError, ValueError) as error:
            raise ChoiceError(
                f"The `parameters` cell of {self.name} may hold only lines such as `seed = 0`."
            ) from error


def tags(cell: NotebookNode) -> set[str]:
    """The tags of a cell, which may have none."""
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
        other = found.setdefault(path.stem, path)
        if not other.samefile(path):
            raise ChoiceError(
                f"`{other}` and `{path}` would both be saved as `{path.stem}.ipynb`. Run each with "
                "an --out of its own."
            )
    return [Notebook(path) for path in found.values() or course]


def _parameter(statement: ast.stmt) -> Parameter:
    match statement:
        case ast.Assign(targets=[ast.Name(name)], value=value):
            return Parameter(name, ast.literal_eval(value), "")
        case ast.AnnAssign(ast.Name(name), annotation, ast.expr() as value):
            return Parameter(name, ast.literal_eval(value), ast.unparse(annotation))
    raise ValueError("not the assignment of one name")
