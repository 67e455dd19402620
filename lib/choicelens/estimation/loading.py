"""Opening a saved fit of any model."""

import os
from pathlib import Path

from choicelens.errors import ChoiceError
from choicelens.estimation import registry, storage
from choicelens.estimation.fit import Fit


def load(folder: str | os.PathLike[str], device: str | None = None) -> Fit:
    """Open a folder that `Fit.save` wrote, in this release or an earlier one.

    No code in the folder is ever run.

    Parameters
    ----------
    folder : str or path
        It holds `fit.json`, and for an L-MNL a file of weights.
    device : {"cpu", "cuda", "cuda:N"}, optional
        Where the fit's networks are to run, if it has any. By default it is a CUDA GPU, if there
        is one that the installed torch can use.

    Returns
    -------
    Fit
        Of the class that was saved. It holds no data, so its methods must be given some.

    Raises
    ------
    ChoiceError
        If the folder holds no fit, if the fit is damaged, edited or from a later release, or if
        the device cannot be used.

    Examples
    --------
    >>> import choicelens as cl
    >>> trips = cl.datasets.travel_mode()
    >>> cl.mnl("cost + wait", trips).save("fitted")
    >>> round(float(cl.load("fitted").score(trips)["llf"]), 1)
    -205.6
    """
    folder = Path(folder)
    if not (folder / storage.FIT_FILE).is_file():
        raise ChoiceError(f"`{folder}` is not a saved fit: it has no {storage.FIT_FILE}.")
    try:
        stored, edited = storage.read(folder)
        fit = registry.class_of(stored.model)._restored(stored, device)
        if edited:  # last, since the other checks say more of what is wrong
            raise ValueError(f"its {storage.FIT_FILE} has been edited since it was saved")
        return fit
    except ChoiceError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, FileNotFoundError) as error:
        raise ChoiceError(f"The saved fit in `{folder}` is damaged: {error}") from error
