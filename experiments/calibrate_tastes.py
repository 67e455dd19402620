"""How often the 95% intervals of models with random tastes or classes cover the truth.

`calibrate_tastes.py FOLDER COUNT SCENARIO ...` runs the replications that the folder lacks, and
`calibrate_tastes.py FOLDER` reports them. All the choices are simulated.
"""

import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import choicelens as cl
import numpy as np
import pandas as pd
from choicelens.simulate.choosing import logit_choices
from provenance import publish
from replications import run_missing
from scipy.special import expit

COMMUTES, PERSONS = "price + time + comfort | 0", 500
TRUTH = pd.Series({"price": -1.0, "rating": 0.5, "sd:price": 0.6})  # of the L-MNL's scenarios
CASES, CASES_A_PERSON, ALTS = 4000, 8, 3
PICTURES, FEATURES, MISSED_SHARE = 600, 12, 0.3


def checked(fit: cl.Fit, truth: pd.Series) -> pd.DataFrame:
    return cl.against_truth({"fit": fit}, truth).drop(columns="model")


def normal(seed: int) -> pd.DataFrame:
    data = cl.simulate.tastes(PERSONS, seed)
    fit = cl.mixed(COMMUTES, data, {"time": "normal", "comfort": "normal"}, seed=seed)
    return checked(fit, data.truth)


def lognormal(seed: int) -> pd.DataFrame:
    """A lognormal price and a normal time that are correlated, and a uniform comfort."""
    data, rng = cl.simulate.tastes(PERSONS, seed), np.random.default_rng([seed, 2])
    truth = {"price": 0.0, "time": -1.0, "comfort": 0.5, "sd:price": 0.5, "sd:time": 0.6}
    truth |= {"sd:comfort": 1.5, "corr:price:time": 0.5}
    z = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], PERSONS).T
    tastes = [-np.exp(0.5 * z[0]), -1 + 0.6 * z[1], 0.5 + 1.5 * rng.uniform(-1, 1, PERSONS)]
    own = np.array(tastes).T[data.table["person"]]
    data = chosen_by(data, (data.table[["price", "time", "comfort"]] * own).sum(axis=1), rng)
    random = {"price": "-lognormal", "time": "normal", "comfort": "uniform"}
    return checked(cl.mixed(COMMUTES, data, random, correlated=True, seed=seed), pd.Series(truth))


def classes(seed: int) -> pd.DataFrame:
    data = cl.simulate.classes(PERSONS, seed)
    fit = cl.latent_class(COMMUTES, data, membership="income", seed=seed)
    constant, slope = data.truth.iloc[-2:]
    truth = expit(constant + slope * data.table["income"]).mean()
    share = fit.class_shares().loc["class2"]
    covered = float(share["lower"] <= truth <= share["upper"])
    row = ["share of class2", share["share"], share["se"], truth, covered]
    table = checked(fit, data.truth)
    return pd.concat([table, pd.DataFrame([row], columns=table.columns)])


def chosen_by(data: cl.ChoiceData, utilities: pd.Series, rng: np.random.Generator) -> cl.ChoiceData:
    """The same cases, chosen anew by the utilities of the table's rows."""
    picked = logit_choices(utilities.to_numpy()[data.rows].T, rng)
    return replace(data, chosen=picked.argmax(axis=1))


def hybrid(data: cl.ChoiceData, seed: int, **reading: object) -> pd.DataFrame:
    """Give the cases to people who differ in price, and fit without the confounder `quality`."""
    rng, table = np.random.default_rng([seed, 3]), data.table
    own = rng.normal(TRUTH["price"], TRUTH["sd:price"], len(data))[table["id"] // CASES_A_PERSON]
    utilities = own * table["price"] + TRUTH["rating"] * table["rating"] + table["quality"]
    data = replace(chosen_by(data, utilities, rng), persons=np.arange(len(data)) // CASES_A_PERSON)
    options = {"random": {"price": "normal"}, "seed": seed, "progress": False}
    return checked(cl.lmnl("price + rating", data, **options, **reading), TRUTH)


def offers(quality: np.ndarray, noise: np.ndarray, **columns: np.ndarray) -> cl.ChoiceData:
    """Cases whose prices go with quality. Their choices are placeholders."""
    table = pd.DataFrame({"id": np.arange(CASES).repeat(ALTS), "alt": [*range(ALTS)] * CASES})
    table = table.assign(quality=quality, price=0.7 * (quality + noise[0]), rating=noise[1])
    table = table.assign(**columns, chosen=table["alt"] == 0)
    return cl.ChoiceData.from_long(table, "id", "alt", "chosen")


def columns(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    style, size = rng.uniform(-2, 2, (2, CASES * ALTS))
    noise = rng.normal(size=(2, CASES * ALTS))
    data = offers(np.cos(1.5 * style) + 0.3 * size**2, noise, style=style, size=size)
    return hybrid(data, seed, learn=["style", "size"])


def embeddings(design: str, seed: int) -> pd.DataFrame:
    """Where pictures recur, their features miss a part of their quality."""
    rng, once = np.random.default_rng(seed), design == "shown once"
    count, missed = (CASES * ALTS, 0) if once else (PICTURES, MISSED_SHARE)
    features = pd.DataFrame(rng.normal(size=(count, FEATURES))).rename_axis("photo")
    seen = features.to_numpy()[:, :4].sum(axis=1) / 2
    quality = np.sqrt(1 - missed) * seen + np.sqrt(missed) * rng.normal(size=count)
    shown = np.arange(count)
    if not once:
        shown = np.concatenate([rng.choice(count, ALTS, replace=False) for _ in range(CASES)])
    noise = rng.normal(size=(2, max(count, len(shown))))
    noise = noise[:, shown] if design == "catalogue" else noise
    return hybrid(offers(quality[shown], noise, photo=shown), seed, embeddings=features)


def photographs(name: str, design: str, seed: int) -> pd.DataFrame:
    return hybrid(cl.simulate.listings(collection(name), design, CASES, seed), seed)


collection = cache(cl.datasets.photographs)
SCENARIOS = {
    "normal": ("mixed: normal", normal),
    "lognormal": ("mixed: lognormal, normal and uniform", lognormal),
    "classes": ("two latent classes", classes),
    "columns": ("L-MNL: columns", columns),
    "within": ("L-MNL: embeddings, within pictures", partial(embeddings, "within pictures")),
    "catalogue": ("L-MNL: embeddings, catalogue", partial(embeddings, "catalogue")),
    "once": ("L-MNL: embeddings, shown once", partial(embeddings, "shown once")),
    "streets": (
        "L-MNL: real streets, within pictures",
        partial(photographs, "streets", "within pictures"),
    ),
}


def replicate(scenario: str, seed: int) -> pd.DataFrame:
    description, run = SCENARIOS[scenario]
    return run(seed).assign(scenario=description, seed=seed)


def summary(folder: Path) -> pd.DataFrame:
    files = [file for scenario in SCENARIOS for file in sorted(folder.glob(f"{scenario}_*.csv"))]
    runs = pd.concat(map(pd.read_csv, files))
    table = runs.groupby(["scenario", "coefficient"], sort=False).agg(
        replications=("estimate", "count"),
        truth=("truth", "mean"),
        mean=("estimate", "mean"),
        spread=("estimate", "std"),
        mean_se=("se", "mean"),
        coverage=("covered", "mean"),
    )
    return table.reset_index()


if __name__ == "__main__":
    if len(sys.argv) > 2:
        run_missing(replicate, Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
    else:
        facts = {"source": "simulated", "seeds": "from 0, one for each replication"}
        publish("calibration_tastes", summary(Path(sys.argv[1])), **facts)
