"""What training and sweeping cost, each against a plain way to do the same. Simulated data."""

import tempfile
import time
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
import torch
from choicelens import cli, training
from choicelens.monotone.networks import CalibratedNetwork
from choicelens.nets import backbones
from provenance import publish
from torchvision.models import resnet18

SCENES, BATCH, WIDTH, POINTS = 960, 192, 96, 8
EMPTY_NOTEBOOK = '# %% tags=["parameters"]\nseed = 0\n\n# %%\nprint(seed)\n'


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def resnet_speedup():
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
        cl.lmnl("Girl + Boy", shown, method="joint", epochs=epochs, **options)

    plain(1), ours(1)
    return seconds(plain, 2) / (seconds(ours, 3) - seconds(ours, 1))


def pointwise_cost(network, features):
    x, y = torch.rand(25_600, features), torch.rand(25_600).round()

    def steps(weight):
        loss = cl.monotone.PointwiseLoss({0: 1, 1: 1, 2: 1}, weight, "classification")
        schedule = training.Schedule(300, 256, 1e-3)
        training.train(network, lambda i: loss(network, x[i], y[i]), torch.arange(len(x)), schedule)

    return np.median([seconds(steps, 1) / seconds(steps, 0) for _ in range(7)])


def sweep_overhead():
    with tempfile.TemporaryDirectory() as folder:
        (notebook := Path(folder) / "empty.py").write_text(EMPTY_NOTEBOOK)
        grid = "seed=" + ",".join(map(str, range(POINTS)))
        command = ["sweep", str(notebook), "--grid", grid, "--jobs", "1", "--out", f"{folder}/out"]
        start = time.perf_counter()
        if cli.main(command):
            raise SystemExit(1)
        return (time.perf_counter() - start) / POINTS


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
    if training.has_bfloat16(torch.device("cpu")):
        measures[speedup.format("with")] = resnet_speedup()
        backbones.has_bfloat16 = lambda device: False
    measures[speedup.format("without")] = resnet_speedup()
    table = pd.Series(measures, name="value").rename_axis("measure").round(2)
    print(table.to_string())
    publish("training_speed", table.reset_index(), source="simulated", seeds=[11])


if __name__ == "__main__":
    main()
