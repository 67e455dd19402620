"""What training and sweeping cost, each against a plain way to do the same. Simulated data."""

import tempfile
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
import torch
from choicelens import cli
from choicelens.monotone.networks import CalibratedNetwork
from choicelens.nets import devices, training
from provenance import publish
from timer import timed
from torchvision.models import resnet18

SCENES, BATCH, WIDTH, POINTS = 960, 192, 96, 8
EMPTY_NOTEBOOK = '# %% tags=["parameters"]\nseed = 0\n\n# %%\nprint(seed)\n'


def resnet_speedup(*, bfloat16):
    """A whole call of `cl.lmnl` at two lengths, whose difference is its training alone."""
    shown = cl.scenes.render(cl.simulate.moral_machine(SCENES, seed=11), width=WIDTH)
    pixels = torch.from_numpy(shown.images.pixels(np.arange(SCENES))[:, 0])
    chosen, model = torch.tensor(shown.choices).long(), resnet18(num_classes=2)
    optimiser = torch.optim.Adam(model.parameters(), 1e-4)

    def plain(epochs):
        for _ in range(epochs):
            for rows in torch.randperm(SCENES).split(BATCH):
                pictures = pixels[rows].permute(0, 3, 1, 2).contiguous().float() / 255
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(model(pictures), chosen[rows]).backward()
                optimiser.step()

    def ours(epochs):
        options = {"profile": "paper", "backbone": "resnet18", "progress": False}
        cl.lmnl("Girl + Boy", shown, method="joint", epochs=epochs, bfloat16=bfloat16, **options)

    plain(1)  # the first calls warm up, and are not timed
    ours(1)
    return timed(plain, 2).seconds / (timed(ours, 3).seconds - timed(ours, 1).seconds)


def pointwise_cost(network, features):
    x, y = torch.rand(25_600, features), torch.rand(25_600).round()

    def steps(weight):
        loss = cl.monotone.PointwiseLoss({0: 1, 1: 1, 2: 1}, weight, "classification")
        schedule = training.Schedule(300, 256, 1e-3)
        training.train(network, lambda i: loss(network, x[i], y[i]), torch.arange(len(x)), schedule)

    return np.median([timed(steps, 1).seconds / timed(steps, 0).seconds for _ in range(7)])


def sweep_overhead():
    with tempfile.TemporaryDirectory() as folder:
        (notebook := Path(folder) / "empty.py").write_text(EMPTY_NOTEBOOK)
        grid = "seed=" + ",".join(map(str, range(POINTS)))
        command = ["sweep", str(notebook), "--grid", grid, "--jobs", "1", "--out", f"{folder}/out"]
        seconds, status = timed(cli.main, command)
    if status:
        raise SystemExit(status)
    return seconds / POINTS


def main():
    linear, tanh = torch.nn.Linear, torch.nn.Tanh
    networks = {
        "our Adult network": CalibratedNetwork(105, {0: 1, 1: 1, 2: 1}, numeric=6, pieces=80),
        "an MLP": torch.nn.Sequential(
            linear(105, 64), tanh(), linear(64, 64), tanh(), linear(64, 1)
        ),
    }
    measures = {
        f"a point-wise step of {name}, in plain steps": pointwise_cost(network, 105)
        for name, network in networks.items()
    }
    measures["a sweep of an empty notebook (s a point)"] = sweep_overhead()
    speedup = "ResNet18 training {} bfloat16, as a multiple of a plain float32 loop's speed"
    if devices.has_bfloat16(torch.device("cpu")):
        measures[speedup.format("with")] = resnet_speedup(bfloat16=True)
    measures[speedup.format("without")] = resnet_speedup(bfloat16=False)
    table = pd.Series(measures, name="value").rename_axis("measure").round(2)
    print(table.to_string())
    publish("training_speed", table.reset_index(), source="simulated", seeds=[11])


if __name__ == "__main__":
    main()
