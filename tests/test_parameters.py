"""From a command's text to the value that a notebook sees."""

import choicelens as cl
import pytest
from choicelens.batch.notebooks import Notebook, find
from choicelens.batch.parameters import grid_for, parameters_for


@pytest.fixture
def with_cell(tmp_path):
    def write(line):
        (tmp_path / "probe.py").write_text(f'# %% tags=["parameters"]\n{line}\n')
        return Notebook(tmp_path / "probe.py")

    return write


@pytest.mark.parametrize(
    ("line", "text", "value"),
    [
        ("x = None", "5", 5),
        ("x = None", "1e-3", 0.001),
        ("x = None", "false", False),
        ("x = None", "None", None),
        ("x = None", "02139", "02139"),
        ("x = None", "1,2", "1,2"),
        ("x: str | None = None", "5", "5"),
        ("x: float | None = None", "5", 5.0),
        ("x: int | None = 3", "None", None),
        ("x: float = 1", "0.5", 0.5),
        ("x = 'a'", "5", "5"),
        ("x = 'a'", "None", "None"),
        ("x = ','", "\t", "\t"),
    ],
)
def test_a_run_and_a_sweep_give_the_same_typed_value(line, text, value, with_cell):
    notebook = with_cell(line)
    assert repr(parameters_for([notebook], [("x", text)])) == repr([{"x": value}])
    assert repr(grid_for(notebook, [], [("x", text)])[1]) == repr([{"x": value}])


@pytest.mark.parametrize("line", ["x += 1", "x = y = 1", "x: int", "x = len('a')", "x = ("])
def test_a_cell_that_is_more_than_literals_is_refused(line, with_cell):
    with pytest.raises(cl.ChoiceError, match="only lines such as"):
        with_cell(line).defaults()


def test_a_value_is_never_dropped(with_cell):
    notebook = with_cell("x = None")
    assert repr(grid_for(notebook, ["x=1,true"], [])[1]) == "[{'x': 1}, {'x': True}]"
    with pytest.raises(cl.ChoiceError, match="given twice"):
        parameters_for([notebook], [("x", "1"), ("x", "2")])


@pytest.mark.parametrize("content", ["edited", "[]", "{}", None])
def test_a_missing_or_broken_ipynb_is_not_replaced_by_its_py(content, with_cell):
    path = with_cell("x = 1").source.with_suffix(".ipynb")
    if content:
        path.write_text(content)
    with pytest.raises(cl.ChoiceError, match=r"probe\.ipynb"):
        parameters_for(find([str(path)]), [])
