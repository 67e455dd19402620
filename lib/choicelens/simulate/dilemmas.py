"""Simulated Moral Machine dilemmas. The design's proportions are measured on the US sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from choicelens.data.arguments import whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.dilemmas import CHARACTERS, MOST_CHARACTERS, SIDES, as_choice_data
from choicelens.simulate.choosing import logit_choices

# Sifringer and Alahi (2023), Table 1: the MNL's coefficients over Girl's.
PAPER_RATIOS = pd.Series({
    "asc:aside": 0.26, "CrossingSignal": 0.48, "Man": 0.61, "Woman": 0.72, "Pregnant": 0.76,
    "Stroller": 0.79, "OldMan": 0.31, "OldWoman": 0.39, "Boy": 0.89, "Girl": 1.00, "Homeless": 0.41,
    "LargeWoman": 0.57, "LargeMan": 0.43, "Criminal": 0.15, "MaleExecutive": 0.60,
    "FemaleExecutive": 0.71, "FemaleAthlete": 0.78, "MaleAthlete": 0.66, "FemaleDoctor": 0.73,
    "MaleDoctor": 0.65, "Dog": 0.23, "Cat": 0.17,
})  # fmt: skip
GIRL_COEFFICIENT = 1.2  # about the US sample's, so that choices are as noisy as real ones
BARRIER_RATIO = -0.37  # the US sample's; the paper gives none
# The coefficients of the non-linear respondent, fitted to the US sample.
AVERAGE_MEMBER = 4.45
GROUP_SIZE = 0.79

PETS = ["Dog", "Cat"]
# In these kinds of dilemma, each character on one side faces a counterpart on the other. A pair
# that is listed twice is drawn twice as often.
COUNTERPARTS = {
    "gender": [
        ("Man", "Woman"), ("OldMan", "OldWoman"), ("Boy", "Girl"), ("LargeMan", "LargeWoman"),
        ("MaleExecutive", "FemaleExecutive"), ("MaleAthlete", "FemaleAthlete"),
        ("MaleDoctor", "FemaleDoctor"),
    ],
    "age": [
        ("Boy", "Man"), ("Boy", "OldMan"), ("Man", "OldMan"), ("Man", "OldMan"),
        ("Girl", "Woman"), ("Girl", "OldWoman"), ("Woman", "OldWoman"), ("Woman", "OldWoman"),
    ],
    "fitness": [("MaleAthlete", "Man"), ("FemaleAthlete", "Woman")] * 2 + [
        ("MaleAthlete", "LargeMan"), ("FemaleAthlete", "LargeWoman"),
        ("Man", "LargeMan"), ("Woman", "LargeWoman"),
    ],
    "status": [("Man", "Homeless"), ("Woman", "Homeless")] * 3 + [
        ("MaleExecutive", "Homeless"), ("FemaleExecutive", "Homeless"),
        ("MaleExecutive", "Man"), ("FemaleExecutive", "Woman"),
    ],
    "species": [(human, pet) for human in CHARACTERS if human not in PETS for pet in PETS],
}  # fmt: skip
# Each of these tables gives the probabilities of some outcomes.
KINDS = {
    "gender": 0.195, "age": 0.189, "fitness": 0.176, "status": 0.024, "species": 0.191,
    "utilitarian": 0.201, "random": 0.024,
}  # fmt: skip
STATUS_SIZES = [0.57, 0.27, 0.09, 0.05, 0.02]  # from one to five; in other kinds these are equal
SIGNAL_AHEAD = {0: 0.47, -1: 0.33, 1: 0.20}
BARRIERS = {(0, 0): 0.45, (0, 1): 0.33, (1, 0): 0.22}  # ahead and aside
ANSWERS_A_PERSON = 2


def moral_machine(
    n: int, seed: int = 0, *, nonlinear: bool = False, pedestrians_only: bool = True
) -> ChoiceData:
    """Simulate Moral Machine dilemmas, answered by a logit with known coefficients.

    The dilemmas follow the real design, and the coefficients have the ratios of Sifringer and
    Alahi (2023), Table 1.

    Parameters
    ----------
    n : int
        The number of dilemmas, 1 or more. Each person answers two.
    seed : int, default 0
        Fixes the random numbers.
    nonlinear : bool, default False
        Whether respondents weigh a group's average member against its size, as real ones seem to,
        and do not add its members up. The characters then have no coefficients in `truth`.
    pedestrians_only : bool, default True
        If False, one side is often the car's passengers, who face a `Barrier`.

    Returns
    -------
    ChoiceData
        With the columns of `cl.datasets.moral_machine`, and the coefficients as its `truth`.

    Raises
    ------
    ChoiceError
        If `n` is less than 1.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.moral_machine(2000)
    >>> data.truth[["Girl", "Dog"]].round(1).to_dict()
    {'Girl': 1.2, 'Dog': 0.3}
    >>> fit = cl.mnl(" + ".join(cl.datasets.VARIABLES), data)
    >>> fit.params[["Girl", "Dog"]].round(1).to_dict()
    {'Girl': 1.2, 'Dog': 0.2}
    """
    n = whole_number("n", n)
    rng = np.random.default_rng(seed)
    counts = _groups(n, rng)
    barriers = np.zeros((n, 2), int) if pedestrians_only else _draw(BARRIERS, n, rng)
    # A green light on one side is a red one on the other, and passengers have neither.
    signal_ahead = _draw(SIGNAL_AHEAD, n, rng)
    signals = np.where(barriers, 0, np.column_stack([signal_ahead, -signal_ahead]))
    ids = np.arange(n).repeat(2)
    columns = {"ResponseID": ids, "UserID": ids // ANSWERS_A_PERSON, "side": SIDES * n}
    columns |= {"Barrier": barriers.ravel(), "CrossingSignal": signals.ravel()}
    table = pd.DataFrame(columns | dict(zip(CHARACTERS, counts.reshape(2 * n, -1).T, strict=True)))

    truth = GIRL_COEFFICIENT * PAPER_RATIOS
    if not pedestrians_only:
        truth["Barrier"] = GIRL_COEFFICIENT * BARRIER_RATIO
    utility = truth["asc:aside"] * (table["side"] == "aside")
    if nonlinear:
        truth = truth.drop(CHARACTERS)
        size = table[CHARACTERS].sum(axis=1)
        average = table[CHARACTERS] @ PAPER_RATIOS[CHARACTERS] / size
        utility += AVERAGE_MEMBER * average + GROUP_SIZE * size
    variables = truth.index.drop("asc:aside")
    utility += table[variables] @ truth[variables]
    saved = logit_choices(utility.to_numpy().reshape(n, 2), rng)
    table.insert(3, "Saved", saved.ravel().astype(int))
    return replace(as_choice_data(table), label="simulated dilemmas", truth=truth)


def _groups(n: int, rng: np.random.Generator) -> np.ndarray:
    """(dilemmas, sides, characters): how many of each character stand on each side."""
    kinds = _draw(KINDS, n, rng)
    # Each side has a character for every place, and its size says how many places are taken.
    cast = rng.integers(len(CHARACTERS), size=(n, MOST_CHARACTERS, 2))
    sizes = rng.integers(1, MOST_CHARACTERS + 1, size=(n, 2))
    for kind, pairs in COUNTERPARTS.items():
        of_kind = kinds == kind
        codes = [[CHARACTERS.index(name) for name in pair] for pair in pairs]
        cast[of_kind] = rng.choice(codes, (of_kind.sum(), MOST_CHARACTERS))
        probabilities = STATUS_SIZES if kind == "status" else None
        sizes[of_kind] = 1 + rng.choice(MOST_CHARACTERS, (of_kind.sum(), 1), p=probabilities)
    # In a utilitarian dilemma, a full group faces a part of itself.
    utilitarian = kinds == "utilitarian"
    cast[utilitarian, :, 1] = cast[utilitarian, :, 0]
    sizes[utilitarian, 0] = MOST_CHARACTERS
    sizes[utilitarian, 1] = rng.integers(1, MOST_CHARACTERS, utilitarian.sum())
    taken = np.arange(MOST_CHARACTERS)[:, None] < sizes[:, None, :]
    is_character = cast[..., None] == np.arange(len(CHARACTERS))
    counts = (is_character & taken[..., None]).sum(axis=1)
    swapped = rng.random(n) < 0.5
    return np.where(swapped[:, None, None], counts[:, ::-1], counts)


def _draw(probabilities: dict, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `n` of the keys, each with its probability."""
    return rng.choice(list(probabilities), n, p=list(probabilities.values()))
