"""The dilemmas that the course's notebooks work on."""

from choicelens import simulate
from choicelens.data.choice_data import ChoiceData
from choicelens.datasets.responses import moral_machine
from choicelens.errors import require_one_of

QUICK_DILEMMAS = 10_000
FULL_DILEMMAS = 20_000  # if simulated; the real ones are all used


def dilemmas(source: str, profile: str, seed: int, *, pedestrians_only: bool = True) -> ChoiceData:
    """The Moral Machine dilemmas that a notebook's parameters ask for.

    Parameters
    ----------
    source : {"builtin", "real"}
        The built-in dilemmas are simulated, with respondents who, like real ones, are not quite
        linear. The real ones are the US sample that `moral_machine` reads.
    profile : {"quick", "full", "paper"}
        "quick" gives 10,000 dilemmas. The others give 20,000 simulated ones, or all the real ones.
    seed : int
        Fixes the simulation, or which real dilemmas are drawn.
    pedestrians_only : bool, default True
        Whether to leave out the dilemmas in which one side is the car's passengers.

    Returns
    -------
    ChoiceData
        With the columns that `moral_machine` describes.

    Raises
    ------
    ChoiceError
        If the source or the profile is unknown, or the real data cannot be downloaded.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.datasets.dilemmas("builtin", "quick", seed=0)
    ChoiceData (simulated dilemmas): 10,000 cases; alternatives ahead, aside; 5,000 persons
    """
    require_one_of("source", source, ["builtin", "real"])
    require_one_of("profile", profile, ["quick", "full", "paper"])
    if source == "real":
        sample = QUICK_DILEMMAS if profile == "quick" else None
        return moral_machine(pedestrians_only=pedestrians_only, sample=sample, seed=seed)
    n = QUICK_DILEMMAS if profile == "quick" else FULL_DILEMMAS
    return simulate.moral_machine(n, seed, nonlinear=True, pedestrians_only=pedestrians_only)
