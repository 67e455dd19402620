"""What each release stored still opens. `released/` is simulated, and never remade."""

import json
import shutil
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
import pytest
from choicelens.cli import main
from scipy.stats import norm

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*/fit.json")), ids=lambda p: p.parent.name)
def test_a_saved_fit_says_and_predicts_what_it_did(path):
    fit, folder = cl.load(path.parent), path.parent
    table = folder.parent / f"simulated_{'dots' if fit.layout.image else 'trips'}.csv"
    predicted = pd.read_csv(folder / "predicted.csv", index_col=0)
    np.testing.assert_allclose(fit.predict(table), predicted, atol=1e-3)
    # The closing words on leaks were untrue of photographs, and have changed.
    said = (folder / "summary.txt").read_text("utf-8").partition("No leak found")[0].split()
    # A lambda was tested against zero, and now is against one.
    for name in fit.params.filter(like="lambda:").index:
        distance = abs(fit.params[name] - 1) / fit.bse[name]
        said[said.index(name) + 5] = f"{2 * norm.sf(distance):.3f}"
    assert str(fit).split()[: len(said)] == said and "No leak" not in str(fit)
    assert (fit.allowance == 0).all()


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*/fit.json")), ids=lambda p: p.parent.name)
def test_an_old_fit_can_be_saved_again(path, tmp_path):
    fit = cl.load(path.parent)
    table = path.parents[1] / f"simulated_{'dots' if fit.layout.image else 'trips'}.csv"
    fit.save(tmp_path)
    assert str(cl.load(tmp_path)) == str(fit)
    pd.testing.assert_frame_equal(cl.load(tmp_path).predict(table), fit.predict(table))


@pytest.mark.parametrize("release", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_sweep_keeps_its_points_and_goes_on(release, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(release, tmp_path / "copy"))
    Path("probe.py").touch()  # the notebook that runs is the snapshot's
    assert main(["sweep", "probe.py", "--grid", "seed=1,2", "--out", "sweep", "--continue"]) == 0
    assert "2 points, 1 to run" in capsys.readouterr().err
    assert pd.read_csv("sweep/results.csv")["twice"].tolist() == [2, 4]
    # The new point was run by the snapshot's own `batch.point`, which kept a table as CSV.
    (result,) = Path("sweep/points").glob("seed=2_*/result.json")
    kept = json.loads(result.read_bytes())["tables"]["doubled"]
    assert isinstance(kept, str) == (release.name == "0.1.0")
