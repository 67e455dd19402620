"""Simulated Moral Machine dilemmas. The design's proportions are measured on the US sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.dilemmas import CHARACTERS, MOST_CHARACTERS, SIDES, as_choice_data
from choicelens.errors import ChoiceError

# Sifringer and Alahi (2023), Table 1: the MNL's coefficients over Girl's.
PAPER_RATIOS = pd.Series(
    [
        *(0.26, 0.48, 0.61, 0.72, 0.76, 0.79, 0.31, 0.39, 0.89, 1.00, 0.41),
        *(0.57, 0.43, 0.15, 0.60, 0.71, 0.78, 0.66, 0.73, 0.65, 0.23, 0.17),
    ],
    index=["asc:aside", "CrossingSignal", *CHARACTERS],
)
GIRL = 1.2  # about the US sample's, so that choices are as noisy as real ones
BARRIER_RATIO = -0.37  # the US sample's; the paper gives none
AVERAGE_MEMBER, GROUP_SIZE = 4.45, 0.79  # the non-linear respondent, fitted to the US sample

HUMANS, PETS = CHARACTERS[:-2], CHARACTERS[-2:]
# In these kinds of dilemma, each character on one side faces a counterpart on the other.
COUNTERPARTS = {
    "gender": [
        *(("Man", "Woman"), ("OldMan", "OldWoman"), ("Boy", "Girl"), ("LargeMan", "LargeWoman")),
        *(("MaleExecutive", "FemaleExecutive"), ("MaleAthlete", "FemaleAthlete")),
        ("MaleDoctor", "FemaleDoctor"),
    ],
    "age": [
        *(("Boy", "Man"), ("Boy", "OldMan"), ("Man", "OldMan"), ("Man", "OldMan")),
        *(("Girl", "Woman"), ("Girl", "OldWoman"), ("Woman", "OldWoman"), ("Woman", "OldWoman")),
    ],
    "fitness": [
        *[("MaleAthlete", "Man"), ("FemaleAthlete", "Woman")] * 2,
        *(("MaleAthlete", "LargeMan"), ("FemaleAthlete", "LargeWoman")),
        *(("Man", "LargeMan"), ("Woman", "LargeWoman")),
    ],
    "status": [
        *[("Man", "Homeless"), ("Woman", "Homeless")] * 3,
        *(("MaleExecutive", "Homeless"), ("FemaleExecutive", "Homeless")),
        *(("MaleExecutive", "Man"), ("FemaleExecutive", "Woman")),
    ],
    "species": [(human, pet) for human in HUMANS for pet in PETS],
}
KINDS = {
    **{"gender": 0.195, "age": 0.189, "fitness": 0.176, "status": 0.024, "species": 0.191},
    **{"utilitarian": 0.201, "random": 0.024},
}
STATUS_SIZES = [0.57, 0.27, 0.09, 0.05, 0.02]  # other kinds have one to five equally often
SIGNAL_AHEAD = {0: 0.47, -1: 0.33, 1: 0.20}
BARRIERS = {(0, 0): 0.45, (0, 1): 0.33, (1, 0): 0.22}
ANSWERS_A_PERSON = 2


def moral_machine(
    n: int, seed: int = 0, *, nonlinear: bool = False, pedestrians_only: bool = True
) -> ChoiceData:
    """`n` simulated dilemmas, answered by a logit whose coefficients are the result's `truth`.

    With `nonlinear`, respondents weigh a group's average member against its size, as real ones
    seem to, and do not add its members up. The characters then have no coefficients in `truth`.
    """
    if n < 1:
        raise ChoiceError(f"`n` must be 1 or more, and is {n}.")
    rng = np.random.default_rng(seed)
    counts = _groups(n, rng)
    barriers = np.zeros((n, 2), int)
    if not pedestrians_only:
        barriers = rng.choice(list(BARRIERS), n, p=list(BARRIERS.values()))
    signals = rng.choice(list(SIGNAL_AHEAD), (n, 1), p=list(SIGNAL_AHEAD.values())) * [1, -1]
    table = pd.DataFrame(
        {
            "ResponseID": np.arange(n).repeat(2),
            "UserID": np.arange(n).repeat(2) // ANSWERS_A_PERSON,
            "side": SIDES * n,
            "Barrier": barriers.ravel(),
            "CrossingSignal": (signals * (1 - barriers)).ravel(),
            **dict(zip(CHARACTERS, counts.reshape(2 * n, -1).T, strict=True)),
        }
    )
    truth = GIRL * PAPER_RATIOS
    if not pedestrians_only:
        truth["Barrier"] = GIRL * BARRIER_RATIO
    utility = truth["asc:aside"] * (table["side"] == "aside")
    if nonlinear:
        truth, size = truth.drop(CHARACTERS), table[CHARACTERS].sum(axis=1)
        average = table[CHARACTERS] @ PAPER_RATIOS[CHARACTERS] / size
        utility += AVERAGE_MEMBER * average + GROUP_SIZE * size
    variables = truth.index.drop("asc:aside")
    utility += table[variables] @ truth[variables]
    noisy = utility.to_numpy().reshape(n, 2) + rng.gumbel(size=(n, 2))
    table.insert(3, "Saved", (noisy == noisy.max(axis=1, keepdims=True)).ravel().astype(int))
    return replace(as_choice_data(table), label="simulated dilemmas", truth=truth)


def _groups(n: int, rng: np.random.Generator) -> np.ndarray:
    """(dilemmas, sides, characters): who stands where."""
    kinds = rng.choice(list(KINDS), n, p=list(KINDS.values()))
    cast = rng.integers(len(CHARACTERS), size=(n, MOST_CHARACTERS, 2))
    sizes = rng.integers(1, MOST_CHARACTERS + 1, size=(n, 2))
    for kind, pairs in COUNTERPARTS.items():
        these = kinds == kind
        codes = [[CHARACTERS.index(name) for name in pair] for pair in pairs]
        cast[these] = rng.choice(codes, (these.sum(), MOST_CHARACTERS))
        odds = STATUS_SIZES if kind == "status" else None
        sizes[these] = 1 + rng.choice(MOST_CHARACTERS, (these.sum(), 1), p=odds)
    subset = kinds == "utilitarian"
    cast[subset, :, 1] = cast[subset, :, 0]
    sizes[subset, 0] = MOST_CHARACTERS
    sizes[subset, 1] = rng.integers(1, MOST_CHARACTERS, subset.sum())
    present = np.arange(MOST_CHARACTERS)[:, None] < sizes[:, None, :]
    counts = ((cast[..., None] == np.arange(len(CHARACTERS))) & present[..., None]).sum(axis=1)
    swapped = rng.random(n) < 0.5
    return np.where(swapped[:, None, None], counts[:, ::-1], counts)
