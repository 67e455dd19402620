"""A user's label is drawn as it is written."""

from types import SimpleNamespace

import choicelens as cl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg

PICTURE = np.zeros((8, 8, 3), np.uint8)


@pytest.fixture
def drawn(monkeypatch):
    """A function that renders the last figure, and returns its plain texts and its formulas."""
    texts = {False: [], True: []}

    def record(self, gc, x, y, text, prop, angle, ismath=False, mtext=None):
        texts[ismath].append(text)

    def draw():
        FigureCanvasAgg(plt.gcf()).draw()
        return texts[False], texts[True]

    monkeypatch.setattr(RendererAgg, "draw_text", record)
    yield draw
    plt.close("all")


def intervals(x):
    table = pd.DataFrame({"estimate": 1, "lower": 0, "upper": 2}, [x])
    cl.plots.intervals({x: table}, title=x, xlabel=x, truth=table["estimate"], truth_label=x)


def bars(x):
    cl.plots.bars(pd.DataFrame({x: 1, 2020: 2}, [x]), ["red", "blue"], title=x, xlabel=x)


def audit(x):
    found = SimpleNamespace(
        table=pd.DataFrame({"revealed": 0.5}, [x]), fit=SimpleNamespace(label=x)
    )
    cl.plots.audit({x: found}, title=x)


def curves(x):
    paths = pd.DataFrame([[0, 1]], columns=pd.Index([0, 1], name=x))
    cl.plots.curves({x: paths}, 1, title=x, ylabel=x)


def sweep(x):
    runs = pd.DataFrame({"band": [x, "other"], x: [1, 2], "method": x})
    cl.plots.sweep(runs, "band", x, ["method"], title=x)


def heat_maps(x):
    cl.plots.heat_maps({x: (PICTURE[None], np.ones((1, 2, 2), "f4"))}, title=x)


def diagram(x):
    cl.plots.diagram({x: (0, 0), "end": (1, 0)}, [(0, 1, x)], title=x)


@pytest.mark.parametrize("label", ["$25k_$50k", "_from $5 to $10"])
@pytest.mark.parametrize(
    ("plot", "places"),
    [(intervals, 5), (bars, 4), (audit, 4), (curves, 4), (sweep, 4), (heat_maps, 2), (diagram, 3)],
)
def test_a_label_stays_text_wherever_it_goes(drawn, plot, places, label):
    plot(label)
    texts, formulas = drawn()
    assert sum(label in text for text in texts) == places and not formulas


def test_a_diagram_typesets_a_formula_and_nothing_else(drawn):
    labels = ["utility\n$\\beta \\cdot x + r$", "$$_$$$", "$x_$", "US$-AU$"]
    cl.plots.diagram({label: (i, 0) for i, label in enumerate(labels)}, [], title="")
    texts, formulas = drawn()
    assert formulas == ["$\\beta \\cdot x + r$"] and set(texts) >= set(labels[1:])
