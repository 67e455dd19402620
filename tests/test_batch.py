"""The parts of a run and of a sweep that can be checked without starting a kernel."""

import io
import zipfile
from pathlib import Path

import choicelens as cl
import matplotlib.pyplot as plt
import nbformat.v4 as nb
import pandas as pd
import pytest
from choicelens.batch import executed, inputs, parameters, report, snapshot, sweep_report
from choicelens.batch.notebooks import Notebook
from choicelens.batch.sweep_point import Result


@pytest.fixture
def notebook(tmp_path):
    (tmp_path / "probe.py").write_text('# %% tags=["parameters"]\nx = 0\ny = 0\n')
    return Notebook(tmp_path / "probe.py")


def test_a_snapshot_changes_with_a_packages_version_and_holds_the_template(notebook, monkeypatch):
    before = snapshot.take(notebook)
    assert snapshot.take(notebook).code == before.code
    monkeypatch.setattr(cl.results, "versions", lambda: {"numpy": "0"})
    assert snapshot.take(notebook).code != before.code
    names = zipfile.ZipFile(io.BytesIO(before.archive)).namelist()
    assert f"lib/choicelens/batch/{report.TEMPLATE.name}" in names


def test_a_grid_over_the_limit_is_refused(notebook):
    values = ",".join(map(str, range(317)))
    with pytest.raises(cl.ChoiceError, match="100,489 points"):
        parameters.grid_for(notebook, [f"x={values}", f"y={values}"], [])


def test_tidying_drops_a_progress_bar_and_keeps_a_warning():
    bar, warning = (nb.new_output("stream", name="stderr", text=x) for x in ("\r 50%\n", "Mind!\n"))
    tidy = executed.tidied(nb.new_notebook(cells=[nb.new_code_cell(outputs=[bar, warning])]))
    assert tidy.cells[0].outputs == [warning]


def test_a_sweeps_own_folder_is_no_input_of_a_folder_that_holds_it(tmp_path):
    out = Path(tmp_path, "out").resolve()
    out.mkdir()
    named = inputs.Named.now(tmp_path, out)
    (out / "results.csv").touch()
    assert not named.changed()
    (tmp_path / "table.csv").touch()
    assert named.changed()


def test_a_sweeps_figure_has_the_first_measure_along_the_parameter_with_most_values(monkeypatch):
    drawn = []
    monkeypatch.setattr(sweep_report, "as_png", drawn.append)
    table = pd.DataFrame({"loss": [1.0], "accuracy": 0.5})
    grid = [{"kind": kind, "scale": scale} for kind in "ab" for scale in (1, 2, 3)]
    done = [Result(point, {"t": table}, {"seconds": 1.0}, []) for point in grid]
    sweep_report.files(done, ["kind", "scale"], "probe")
    (ax,) = drawn
    plt.close(ax.figure)
    assert ax.figure.get_suptitle() == "probe: loss by scale"
    assert ax.get_legend_handles_labels()[1] == ["a", "b"]
