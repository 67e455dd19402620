"""Rendering against a plain Pillow loop, and the cost of one default fit. Simulated dilemmas."""

import choicelens as cl
import numpy as np
import pandas as pd
from choicelens.scenes import street
from provenance import publish
from timer import peak_gb, timed

CHARACTERS = cl.datasets.CHARACTERS


def render(data):
    images = cl.scenes.render(data).images
    for batch in np.array_split(np.arange(len(data)), len(data) // 500):
        images.pixels(batch)


def paste_one_by_one(data):
    """The characters alone, so the peer does less than the renderer."""
    road, rng = street.road(street.WIDTH, street.HEIGHT), np.random.default_rng(0)
    sprites = [cl.scenes.sprite(name, street.TILE) for name in CHARACTERS]
    for dilemma in data.table[CHARACTERS].to_numpy().reshape(len(data), 2, -1):
        scene = road.copy()
        for places, counts in zip(street.PLACES, dilemma, strict=True):
            for i, (y, x) in zip(
                np.arange(20).repeat(counts), rng.permutation(places), strict=False
            ):
                scene.paste(sprites[i], (int(x), int(y)), sprites[i])
        np.asarray(scene)


def fit(data, listed, hide):
    cl.lmnl(" + ".join(listed), cl.scenes.render(data, hide), progress=False)


def main():
    data = cl.simulate.moral_machine(15_000, seed=11, nonlinear=True)
    listed = [name for name in cl.datasets.VARIABLES if name != "Man"]
    measures = {}
    for name, hide in {"inpainted": listed, "untouched": []}.items():
        seconds = timed(fit, data, listed, hide).seconds
        measures[f"orthogonal fit, 15,000 {name} scenes, with rendering (s)"] = seconds
    measures["peak memory of those fits (GB)"] = peak_gb()
    for name, only in {"pedestrians": True, "all kinds": False}.items():
        data = cl.simulate.moral_machine(50_000, seed=11, pedestrians_only=only)
        measures[f"rendering, {name} (scenes a second)"] = len(data) / timed(render, data).seconds
    measures["a Pillow loop (scenes a second)"] = len(data) / timed(paste_one_by_one, data).seconds
    table = pd.Series(measures, name="value").rename_axis("measure").round(1)
    print(table)
    publish("image_speed", table.reset_index(), source="simulated", seeds=[11])


if __name__ == "__main__":
    main()
