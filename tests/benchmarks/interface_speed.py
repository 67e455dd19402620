"""Every public function and command, on a small input and on ten times a usual one.

`interface_speed.py GROUP FILE` times one group; `interface_speed.py summarise FILE ...` reports.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
from choicelens.plots.figures import as_png
from provenance import publish
from timer import best_of_three
from training_speed import EMPTY_NOTEBOOK

SEED = 11
QUIET = {"seed": SEED, "progress": False}
REPEATED_BELOW = 0.3  # seconds
LONG = ["--case", "case", "--alt", "product", "--choice", "chosen"]


class Clock:
    def __init__(self):
        self.seconds = {}

    def __call__(self, name, work, *arguments, **options):
        """Call `work`, and keep its time: the best of three if it is brief."""
        seconds, result = best_of_three(partial(work, *arguments, **options), REPEATED_BELOW)
        self.seconds[name] = seconds
        print(f"{seconds:8.3f} {name}", file=sys.stderr)
        return result

    def plot(self, name, *arguments, **options):
        draw = partial(getattr(cl.plots, name), *arguments, **options)
        self(f"plots.{name}", lambda: as_png(draw()))

    def command(self, name, *arguments):
        line = [Path(sys.executable).with_name("choicelens"), *map(str, arguments)]
        self(f"choicelens {name}", subprocess.run, line, check=True, capture_output=True)


def tables(clock, cases, folder):
    data = clock("simulate.confounded", cl.simulate.confounded, cases, SEED, alts=4)
    wide = data.table.pivot(index="case", columns="product", values=["price", "quality", "style"])
    wide = wide.set_axis(wide.columns.map(".".join), axis=1)
    wide["mode"] = np.array(data.alts)[data.choices]
    data.table.to_csv(long := folder / "long.csv", index=False)
    data.table.to_parquet(folder / "long.parquet")
    wide.to_csv(folder / "wide.csv", sep=";", decimal=",")
    read = partial(cl.ChoiceData.from_long, case="case", alt="product")
    clock("from_long, DataFrame", read, data.table)
    clock("from_long, CSV", read, long)
    clock("from_long, Parquet", read, folder / "long.parquet")
    clock("from_wide, DataFrame", cl.ChoiceData.from_wide, wide)
    clock("from_wide, CSV with decimal commas", cl.ChoiceData.from_wide, folder / "wide.csv")
    clock("data.split, take", data.split)
    clock("data.query", data.query, "age > 40")
    clock("data.without", data.without, "p4")
    clock("data.assign_for, assign", data.assign_for, "p4", price=5)
    clock("data.wide, shares", lambda: (data.wide("price"), data.shares()))

    formula = "price + quality + style | age"
    fit = clock("mnl", cl.mnl, formula, data)
    nested = clock("nested", cl.nested, formula, data, {"first": ["p1", "p2"]})
    for name in ("summary", "predict", "shares", "share_intervals", "score"):
        clock(f"fit.{name}", getattr(fit, name))
    clock("fit.ratio, conf_int", lambda: (fit.ratio("quality", "price"), fit.conf_int()))
    clock("fit.elasticities, marginal_effects", fit.elasticities, "price")
    clock("fit.save, load", lambda: (fit.save(folder), cl.load(folder)))
    clock("lr_test", cl.lr_test, fit, nested)
    clock("hausman_mcfadden", cl.hausman_mcfadden, fit, "p4")
    fits = {"MNL": fit, "nested": nested}
    clock("compare", cl.compare, fits)
    clock("against_truth", cl.against_truth, fits, data.truth)
    clock("scoreboard, ratio_error, ratios", cl.scoreboard, fits, fit, data, "price")
    clock.plot("coefficients", fits, truth=data.truth, title="")
    clock.plot("ratios", fits, "price")
    clock.plot("intervals", {"MNL": fit.share_intervals()}, title="", xlabel="")
    clock.command("fit, CSV", "fit", long, *LONG, "--formula", formula)

    learned = partial(cl.lmnl, "quality", data, learn=["age", "style", "price"], **QUIET)
    clock("lmnl, columns", learned)
    clock("lmnl, columns, joint", learned, method="joint")
    falling = clock("lmnl, columns, monotone", learned, monotone={"price": -1})
    clock("monotone.choice_curves", cl.monotone.choice_curves, falling, data, "price", "p1", [4, 5])
    rows, ways = wide.assign(mode=wide["mode"] == "p1"), {"price.p1": -1}
    model = clock("monotone.fit, point-wise", cl.monotone.fit, rows, "mode", ways, seed=SEED)
    clock("monotone.fit, lattice", cl.monotone.fit, rows, "mode", ways, model="lattice", seed=SEED)
    paths = clock("monotone.curves", cl.monotone.curves, model.predict, rows, "price.p1")
    clock("monotone.monotonicity", cl.monotone.monotonicity, model.predict, rows, ways)
    clock("monotone.violations", cl.monotone.violations, paths, -1)
    clock("monotone.shape", cl.monotone.shape, paths)
    clock.plot("curves", {"": paths}, -1, title="")


def scenes(clock, cases, folder):
    listed = ["CrossingSignal", "Woman", "OldMan", "OldWoman", "Boy", "Girl", "Dog", "Cat"]
    formula = " + ".join(listed)
    data = clock("simulate.moral_machine", cl.simulate.moral_machine, cases, SEED)
    shown = cl.scenes.render(data, seed=SEED)
    clock("scenes.render, painted", lambda: cl.scenes.render(data).images.pixels(np.arange(cases)))
    clock("lmnl, inpainted", cl.lmnl, formula, cl.scenes.render(data, listed), **QUIET)
    for method in ("joint", "latent", "vae"):
        clock(f"lmnl, {method}", cl.lmnl, formula, shown, method=method, **QUIET)
    reader = clock("detector", cl.detector, listed, shown, **QUIET)
    clock("detector.predict, exact", reader.predict, shown)
    before = clock("audit", cl.audit, formula, shown, **QUIET)
    maps = clock("audit.heat_maps", before.heat_maps)
    cleaned, after = clock("erase, given those", cl.erase_and_audit, formula, shown, before)
    clock("fit.predict, neural_term, erasing anew", after.fit.predict, shown)
    clock("fit.save, load, with images", lambda: (after.fit.save(folder), cl.load(folder)))
    clock.plot("audit", before)
    clock.plot("heat_maps", maps)
    clock.plot("erased", cleaned)
    clock.plot("favourites", after.fit)
    clock.plot("scenes", {"": shown}, [0, 1], title="")


def files(clock, cases, folder):
    clock("simulate.houses", cl.simulate.houses, folder, cases, SEED)
    table, columns = folder / "houses.csv", ["id", "listing", "chosen"]
    clock("from_long, with images", cl.ChoiceData.from_long, table, *columns, image="photo")
    options = "--case id --alt listing --choice chosen --image photo --formula price+windows"
    options += " --backbone compact"
    clock.command(
        "fit --image --out, compact", "fit", table, *options.split(), "--out", folder / "fit"
    )


def points(clock, count, folder):
    (notebook := folder / "empty.py").write_text(EMPTY_NOTEBOOK)
    sweep = ["sweep", notebook, "--grid", "seed=" + ",".join(map(str, range(count))), "--jobs", 1]
    clock.command("sweep, empty notebook", *sweep, "--out", folder / "out")
    clock.command("sweep, nothing missing", *sweep, "--out", folder / "out")
    runs = pd.read_csv(folder / "out/results.csv")
    clock.plot("sweep", runs, "seed", "seconds", title="")
    summarise_runs = partial(cl.results.median_and_range, runs, "seed", {"seconds": 1})
    clock("results.median_and_range", summarise_runs)


def fixed(clock, _, folder):
    clock("import choicelens", subprocess.run, [sys.executable, "-c", "import choicelens"])
    clock.command("--help", "--help")
    clock.command("notebooks", "notebooks", folder)
    (notebook := folder / "empty.py").write_text(EMPTY_NOTEBOOK)
    clock.command("run, empty notebook", "run", notebook, "--out", folder)
    builtin = ["travel_mode", "commuters", "rail_tickets", "mortgages"]
    for name in [*builtin, "mtc", "swissmetro", "nhts", "moral_machine"]:
        clock(f"datasets.{name}", getattr(cl.datasets, name))
    clock("datasets.adult", cl.datasets.adult, "train")
    sprite = clock("scenes.sprite", cl.scenes.sprite, "Girl")
    clock.plot("gallery", [sprite] * 4, [""] * 4, title="")
    clock.plot("bars", pd.DataFrame({"": range(20)}), [cl.plots.GREY], title="", xlabel="")
    clock.plot("diagram", {"a": (0, 0), "b": (1, 1)}, [(0, 1)], title="")


GROUPS = {
    tables: ("1,000 and 100,000 cases", 1000, 100_000),
    scenes: ("1,000 and 20,000 scenes", 1000, 20_000),
    files: ("300 and 20,000 choices among three JPEGs", 300, 20_000),
    points: ("2 and 20 points", 2, 20),
    fixed: ("of a fixed size", None),
}


def time_group(name):
    (group,) = (group for group in GROUPS if group.__name__ == name)
    (inputs, *sizes), columns = GROUPS[group], {}
    for public in cl.__all__:  # or the first call of each would pay for its imports
        getattr(cl, public)
    for column, size in zip(["small", "large"], sizes, strict=False):
        with tempfile.TemporaryDirectory() as folder:
            group(clock := Clock(), size, Path(folder))
        columns[column] = clock.seconds
    return pd.DataFrame(columns).reset_index(names="call").assign(inputs=inputs)


if __name__ == "__main__":
    if sys.argv[1] == "summarise":
        table = pd.concat(map(pd.read_csv, sys.argv[2:]))
        publish("interface_speed", table, source="simulated, but for the data sets", seeds=[SEED])
    else:
        Path(sys.argv[2]).parent.mkdir(parents=True, exist_ok=True)
        time_group(sys.argv[1]).to_csv(sys.argv[2], index=False)
