"""What the default estimator found out about its own coefficients, and how a summary says it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from choicelens.errors import listing
from choicelens.orthogonal.allowance import MOST_SHARE_OF_REST, SELECTION_MARGIN
from choicelens.orthogonal.leakage import WITHHOLD_ABOVE, Leak
from choicelens.orthogonal.variation import CATALOGUE, ONCE, WITHIN

# With fewer, a reader often learns too little to judge by: in simulated catalogues of 60 pictures,
# intervals covered 82%.
LEAST_PICTURES = 100
LEARNED_SOMETHING_ABOVE = 0.02  # R² of some variable
WEAK_WIDENING = 3**0.5  # two thirds of the information is lost
NOTHING_LEFT_ABOVE = 0.95  # R²; a reader's own error can account for the rest
ARRAY_FIELDS = ("revealed", "withheld", "allowance", "plain", "by_column")
DESIGNS = {
    WITHIN: (
        "The value changes between showings of one picture. The estimate rests on those changes "
        "alone, whatever the readers missed, and assumes that nothing else changes with them."
    ),
    CATALOGUE: (
        "The value is fixed to its picture and pictures recur, so folds and errors are by picture."
    ),
    ONCE: "Most pictures appear only once, so nothing measures what the readers missed.",
}
ASSUMPTIONS = {
    CATALOGUE: (
        "The interval of {} assumes a bias of at most {:.0%} of what it would be if the variable "
        "followed the missed utility as steeply as it follows the seen."
    ),
    ONCE: (
        "The interval of {} assumes a bias of at most {:.0%} of what it would be if the missed "
        "utility were like the seen: as large, and followed as steeply by the variable, while "
        f"making up no more than {MOST_SHARE_OF_REST:.0%} of the variable's unrevealed variance."
    ),
}


@dataclass(frozen=True, eq=False)
class Findings:
    """The evidence behind each coefficient. Arrays have an entry for each variable.

    Attributes
    ----------
    leak : Leak
        The information about beta, with and without the controls.
    revealed : ndarray
        The share of the variance that the readers reproduce.
    withheld : ndarray of bool
        The variables that get no number.
    allowance : ndarray
        How far the interval is extended, with its sign.
    multiple : float
        Of the default bound, as the user asked.
    plain : ndarray or None
        The estimates without the readers. Random tastes and format 1 of saved fits have none.
    designs : list of str or None
        Only pictures from files have a design.
    pictures : int
        How many distinct ones there are.
    missed : float or None
        The standard deviation of the pictures' effects, where they recur.
    by_column : ndarray or None, (image columns, variables)
        With several pictures for an alternative, the share that each alone reveals.
    """

    leak: Leak
    revealed: np.ndarray
    withheld: np.ndarray
    allowance: np.ndarray
    multiple: float = 0.0
    plain: np.ndarray | None = None
    designs: list[str] | None = None
    pictures: int = 0
    missed: float | None = None
    by_column: np.ndarray | None = None

    @property
    def learned_something(self) -> bool:
        """Whether the readers predict any variable. If not, they may be blind."""
        return bool((self.revealed > LEARNED_SOMETHING_ABOVE).any())

    @property
    def verdicts(self) -> np.ndarray:
        """For each variable, how well the data identify its coefficient."""
        judged = self._with_design(WITHIN) | self.learned_something
        verdicts = np.where(judged, "identified", "no verdict")
        verdicts = np.where(self.leak.widening() > WEAK_WIDENING, "weakly identified", verdicts)
        return np.where(self.withheld, "not identified", verdicts)

    def notes(self, names: pd.Index, seen: str, remedy: str) -> list[str]:
        """Say what each coefficient rests on.

        Parameters
        ----------
        names : pandas.Index
            Of the coefficients.
        seen : str
            What the readers were given, such as "pictures".
        remedy : str
            What to do about a variable that they give away.

        Returns
        -------
        list of str
            Sentences on the designs, the allowances' assumptions, and the leaks.
        """
        notes = self._designs(names) + self._assumptions(names, seen) + self._leaks(names, seen)
        if self.withheld.any() and not 0 < self.pictures < LEAST_PICTURES:
            notes.append(f"{remedy}, or drop it from the formula.")
        return notes

    def _with_design(self, design: str) -> np.ndarray:
        return np.array(self.designs or [ONCE] * len(self.withheld)) == design

    def _designs(self, names: pd.Index) -> list[str]:
        used = {x: names[self._with_design(x)] for x in DESIGNS if x in (self.designs or [])}
        notes = [f"Design of {listing(some, 5)}: {x}. {DESIGNS[x]}" for x, some in used.items()]
        if self.missed is not None:
            notes.append(
                f"Each of the {self.pictures:,} pictures has a random effect, for the utility that "
                f"the readers missed. Its standard deviation is {self.missed:.2f}."
            )
        return notes

    def _assumptions(self, names: pd.Index, seen: str) -> list[str]:
        notes = []
        for design, factor in {CATALOGUE: SELECTION_MARGIN, ONCE: 1}.items():
            extended = self._with_design(design) & (self.allowance != 0)
            if extended.any():
                variables = listing(names[extended], 5)
                notes.append(ASSUMPTIONS[design].format(variables, factor * self.multiple))
        unextended = ~self._with_design(WITHIN) & ~self.withheld & (self.allowance == 0)
        if unextended.any() and self.multiple:
            notes.append(
                f"There is no allowance for {listing(names[unextended], 5)}: the seen utility does "
                "not go with it, and the interval assumes that the missed utility does not either."
            )
        elif unextended.any():
            notes.append(
                f"There is no allowance: the intervals assume that nothing missed in the {seen} "
                "goes with these variables."
            )
        return notes

    def _leaks(self, names: pd.Index, seen: str) -> list[str]:
        if 0 < self.pictures < LEAST_PICTURES and self.withheld.any():
            return [
                f"With {self.pictures} pictures, the effect of {listing(names[self.withheld], 5)} "
                f"cannot be told from the pictures' own. That takes {LEAST_PICTURES} pictures or "
                "more, or a variable that changes between showings."
            ]
        gone = self.withheld & (self.revealed > NOTHING_LEFT_ABOVE)
        mostly = self.withheld & (self.revealed > WITHHOLD_ABOVE) & ~gone
        sentences = {
            "The {seen} give away {}: nothing is left to estimate a coefficient from.": gone,
            "The {seen} give away most of {}. What is left identifies a coefficient too weakly to "
            "report, since the readers' own errors would dominate it.": mostly,
            "The {seen} give away a combination of variables that involves {}.": (
                self.withheld & ~gone & ~mostly
            ),
            "Weakly identified: {}. Over two thirds of the information is lost to the {seen}, and "
            "the standard error has grown to match.": self.verdicts == "weakly identified",
        }
        found = {sentence: names[which] for sentence, which in sentences.items() if which.any()}
        notes = [sentence.format(listing(some, 5), seen=seen) for sentence, some in found.items()]
        if notes or not len(names):
            return notes
        if not self.learned_something:
            return [f"No verdict on leaks: nothing about these variables was read from the {seen}."]
        return [
            f"The {seen} reveal {self.revealed.max():.0%} of the variance of "
            f"`{names[self.revealed.argmax()]}`, and no more of any other variable."
        ]

    @classmethod
    def restored(cls, values: dict[str, Any]) -> Self:
        """Rebuild findings from their fields as JSON holds them."""
        arrays = {key: np.array(values[key]) for key in ARRAY_FIELDS if values.get(key) is not None}
        count = len(arrays["revealed"])
        arrays["withheld"] = arrays["withheld"].astype(bool)
        leak = Leak(*(np.reshape(matrix, (count, count)) for matrix in values["leak"]))
        fields: dict[str, Any] = values | arrays | {"leak": leak}
        return cls(**fields)
