"""Plots draw the right things, where they are told to, and leave everything else alone."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import choicelens as cl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from choicelens.orthogonal.leakage import WITHHOLD_ABOVE
from IPython.core.formatters import DisplayFormatter
from matplotlib.axes import Axes
from matplotlib.colors import same_color

RELEASED = Path(__file__).parent / "released/0.1.0"
PICTURE = np.full((8, 8, 3), 100, np.uint8)
PATHS = pd.DataFrame([[0, 1], [1, 0], [0, 2], [0, 3]], columns=pd.Index([0, 1], name="x"))
# Each plot, with the number of its panels, or None if it takes one Axes.
PANELS = dict.fromkeys(["audit", "axes", "bars", "coefficients", "diagram", "intervals", "ratios"])
PANELS |= {"sweep": None, "curves": 2, "erased": 3, "favourites": 2, "gallery": 2}
PANELS |= {"heat_maps": 1, "scenes": 2}


@pytest.fixture(autouse=True)
def no_figure_is_left():
    plt.close("all")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def world():
    """Simulated purchases with an MNL, and simulated pictures with a fit that erases them."""
    data = cl.simulate.confounded(200)
    hybrid = cl.load(RELEASED / "erased")
    erased = hybrid.as_seen(RELEASED / "simulated_dots.csv")
    return SimpleNamespace(
        data=data, fit=cl.mnl("price + quality", data), hybrid=hybrid, erased=erased
    )


@pytest.fixture
def draw(world):
    fits, titled = {"MNL": world.fit}, {"title": "Heading"}
    found = SimpleNamespace(table=pd.DataFrame({"revealed": [0.5]}), fit=world.fit)
    calls = {
        "audit": ([found], {}),
        "axes": (["Heading"], {}),
        "bars": ([PATHS, ["red", "blue"]], titled | {"xlabel": ""}),
        "coefficients": ([fits], titled | {"truth": world.data.truth}),
        "curves": ([{"a": PATHS, "b": PATHS[:1]}, 1], titled),
        "diagram": ([{"a": (0, 0), "b": (1, 1)}, [(0, 1)]], titled),
        "erased": ([world.erased, [0]], {}),
        "favourites": ([world.hybrid, world.erased, 1], {}),
        "gallery": ([[PICTURE] * 2, "ab"], titled),
        "heat_maps": ([{"a": (PICTURE[None], np.ones((1, 2, 2), "f4"))}], {}),
        "intervals": ([{"MNL": world.fit.share_intervals()}], titled | {"xlabel": ""}),
        "ratios": ([fits, "quality"], {}),
        "scenes": ([{"a": world.erased}, [0, 1]], titled),
        "sweep": ([pd.DataFrame({"x": [1, 2], "y": [3, None]}), "x", "y"], titled),
    }

    def call(name, **options):
        arguments, usual = calls[name]
        return getattr(cl.plots, name)(*arguments, **usual, **options)

    return call


def pixels(figure):
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())


def test_every_plot_is_tested():
    functions = {name for name in cl.plots.__all__ if name.islower()}
    assert functions - {"colour", "legend", "theme"} == set(PANELS)


@pytest.mark.parametrize("name", PANELS)
def test_a_plot_returns_its_new_figures_axes_and_changes_no_setting(name, draw):
    mine = plt.figure()
    settings = dict(plt.rcParams)
    drawn = draw(name)
    assert dict(plt.rcParams) == settings and not mine.axes
    assert isinstance(drawn, np.ndarray if PANELS[name] else Axes)
    assert list(np.ravel(drawn)) == plt.gcf().axes and len(plt.get_fignums()) == 2
    assert DisplayFormatter().format(drawn) == ({}, {}), "a notebook would print it"


@pytest.mark.parametrize("name", PANELS)
def test_a_plot_draws_on_the_given_axes_and_nowhere_else(name, draw):
    figure, (other, *given) = plt.subplots(1, 1 + (PANELS[name] or 1))
    current = plt.figure()
    drawn = draw(name, ax=given if PANELS[name] else given[0])
    assert list(np.ravel(drawn)) == given and given[0].get_title("left")
    assert name == "axes" or all(ax.has_data() or ax.texts for ax in given)
    assert not (other.has_data() or figure.legends or figure.texts or current.axes)
    assert plt.gcf() is current and len(plt.get_fignums()) == 2


def test_too_few_axes_are_refused(draw):
    with pytest.raises(cl.ChoiceError, match="2 panels, and `ax` holds only 1"):
        draw("gallery", ax=plt.gca())


@pytest.mark.parametrize("name", ["axes", "bars"])
def test_a_new_figure_looks_as_it_does_under_the_theme(name, draw):
    def picture():
        ax = draw(name)
        ax.hist([0, 1, 1], label="mine")
        ax.fill_between([0, 1], [1, 2], alpha=0.5)
        cl.plots.legend(ax)
        return pixels(ax.figure)

    with plt.rc_context({"font.size": 20, "figure.facecolor": "black", "xtick.labelsize": 30}):
        plain = picture()
        cl.plots.theme()
        np.testing.assert_array_equal(plain, picture())


def test_in_a_fresh_notebook_each_figure_is_shown_once_and_importing_changes_nothing():
    code = """
import matplotlib
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
shell = InteractiveShell.instance()
shell.enable_gui = lambda gui: None
shell.display_formatter.active_types = ["text/plain", "image/png"]
matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"
settings = dict(matplotlib.rcParams)
shell.run_cell("import choicelens as cl; cl.plots.axes;")
assert dict(matplotlib.rcParams) == settings
for _ in range(2):
    with capture_output() as cell:
        shell.run_cell("cl.plots.diagram({'a': (0, 0)}, [], title='')").raise_error()
    assert ["image/png" in output.data for output in cell.outputs] == [True], cell.outputs
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_coefficients_and_ratios_are_drawn_with_their_intervals_and_the_truth(world, draw):
    fit, truth = world.fit, world.data.truth
    ax = draw("coefficients")
    spans, true = (np.array(lines.get_segments())[..., 0] for lines in ax.collections)
    np.testing.assert_allclose(ax.lines[0].get_xdata(), fit.params[truth.index])
    np.testing.assert_allclose(spans, fit.conf_int().loc[truth.index])
    np.testing.assert_allclose(true[:, 0], truth)
    assert "simulated" in ax.get_xlabel()
    ax = draw("ratios", truth=truth)
    assert ax.lines[0].get_xdata()[0] == pytest.approx(fit.params["price"] / fit.params["quality"])
    assert ax.collections[1].get_segments()[0][0, 0] == truth["price"] / truth["quality"]


def test_an_estimate_stays_in_its_own_row_and_a_withheld_one_is_named():
    table = pd.DataFrame({"estimate": [1, 2], "lower": 0, "upper": 3}, ["a", "b"])
    tables = {"both": table, "one": table[1:], "none": table * np.nan}
    ax = cl.plots.intervals(tables, title="", xlabel="")
    assert [np.round(line.get_ydata()).tolist() for line in ax.lines[:2]] == [[0, 1], [1]]
    assert ax.get_legend_handles_labels()[1] == ["both", "one", "none: not identified"]


def test_only_curves_that_go_the_wrong_way_are_red(draw):
    panel = draw("curves")[0, 0]
    red = [same_color(line.get_color(), cl.plots.RED) for line in panel.lines]
    assert red == [False, True, False, False] and "25.0% go the wrong" in panel.get_title("left")


def test_an_audit_shows_the_limit_in_one_legend():
    found = SimpleNamespace(table=pd.DataFrame({"revealed": [0.5]}), fit=SimpleNamespace(label=""))
    ax = cl.plots.audit({"before": found, "after": found})
    assert ax.lines[-1].get_xdata()[0] == WITHHOLD_ABOVE and len(ax.figure.legends) == 1


def test_a_sweep_draws_the_median_and_the_range():
    runs = pd.DataFrame({"x": [1, 1, 1, 2, 2, 2], "y": [0, 1, 8, 1, 2, 6]})
    ax = cl.plots.sweep(runs, "x", "y", title="")
    assert ax.lines[0].get_ydata().tolist() == [1, 2]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {0, 8, 1, 6}


def test_heat_lights_the_place_where_it_is():
    heat = np.float32([[[0, 1], [0, 0]]])
    lit = cl.plots.heat_maps({"a": (PICTURE[None], heat)}).item().images[-1].get_array()
    assert lit[0, -1, 0] > PICTURE.max() > lit[-1, 0, 0]


def test_erased_pictures_stand_under_their_originals(world, draw):
    before, _, after = (ax.images[-1].get_array() for ax in draw("erased").flat)
    first = np.array([0])
    np.testing.assert_array_equal(before, world.erased.images.original.pixels(first)[0, 0])
    np.testing.assert_array_equal(after, world.erased.images.pixels(first)[0, 0])
    assert (before != after).any()


def test_the_favourites_are_the_pictures_with_the_extreme_terms(world, draw):
    term = world.hybrid.neural_term(world.erased).to_numpy()
    pictures = world.erased.images.original.pixels(np.arange(len(term)))
    for ax, place in zip(draw("favourites").flat, [term.argmax(), term.argmin()], strict=True):
        case, alt = np.unravel_index(place, term.shape)
        np.testing.assert_array_equal(ax.images[-1].get_array(), pictures[case, alt])
        assert ax.get_title() == f"{world.erased.alts[alt]}: {term[case, alt]:+.1f}"
