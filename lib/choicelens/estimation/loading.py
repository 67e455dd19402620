"""Opening a saved fit of any model."""

import os
from importlib import import_module
from pathlib import Path

from choicelens.errors import ChoiceError
from choicelens.estimation import storage
from choicelens.estimation.fit import Fit

# By name, so that loading a logit does not import torch.
CLASSES = {
    "Multinomial logit": ("choicelens.estimation.fit", "Fit"),
    "Nested logit": ("choicelens.logit.nested", "NestedFit"),
    "Learning MNL": ("choicelens.hybrid.fit", "HybridFit"),
}


def load(folder: str | os.PathLike[str]) -> Fit:
    """Open a folder written by `Fit.save`. No code in it is ever run."""
    folder = Path(folder)
    if not (folder / storage.FIT_FILE).is_file():
        raise ChoiceError(f"`{folder}` is not a saved fit: it has no {storage.FIT_FILE}.")
    try:
        stored = storage.read(folder)
        module, name = CLASSES[stored.model]
        kind: type[Fit] = getattr(import_module(module), name)
        fit = kind._restored(stored.fields, stored.extra, stored.arrays)
        if stored.edited:  # last, since the other checks say more of what is wrong
            raise ValueError(f"its {storage.FIT_FILE} has been edited since it was saved")
        return fit
    except ChoiceError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, FileNotFoundError) as error:
        raise ChoiceError(f"The saved fit in `{folder}` is damaged: {error}") from error
