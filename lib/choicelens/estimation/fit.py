"""Fit: what every model returns."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from choicelens.errors import ChoiceError, bracketed
from choicelens.estimation import covariance, registry, storage
from choicelens.estimation.report import Report
from choicelens.estimation.valuations import Valuations


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Valuations):
    """A fitted multinomial logit, and the base of the other models. Names follow statsmodels.

    Attributes
    ----------
    params : pandas.Series
        The estimates.
    covariance : pandas.DataFrame
        Their covariance.
    freedom : pandas.Series
        The degrees of freedom of each one's interval, which are infinite for a normal one.
    fixed : list of str
        The parameters that were held at a value. Their standard errors are zero.
    cov_type : {"classical", "robust", "cluster"}
        The kind of the covariance.
    llf, llnull : float
        The log-likelihood, and that with all available alternatives equally likely.
    nobs : float
        The number of cases, counting their frequency weights.
    label : str
        Where the data come from, and whether they are simulated.
    data : ChoiceData or None
        The fitted cases. A loaded fit has none.

    Examples
    --------
    >>> import choicelens as cl
    >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
    >>> fit.params.index.tolist()
    ['asc:bus', 'asc:car', 'asc:train', 'cost', 'wait']
    """

    model: ClassVar[str] = "Multinomial logit"  # the title of the summary

    def summary(self) -> Report:
        """Tabulate the estimates, with the facts of the fit below them.

        Returns
        -------
        Report
            It prints as text, shows as HTML in a notebook, and can be had as LaTeX.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> fit.summary().table.columns.tolist()
        ['estimate', 's.e.', 'lower', 'upper', 'p']
        """
        table = pd.DataFrame({"estimate": self.params, "s.e.": self.bse}).join(self.conf_int())
        table = table.map("{:#.4g}".format).assign(p=self.pvalues.map("{:.3f}".format))
        table.loc[~self.identified] = ["not identified", "", "", "", ""]
        table.loc[self.fixed, "s.e.":] = ["fixed", "", "", ""]
        return Report(self.model + bracketed([self.label]), table, self._notes())

    def _notes(self) -> list[str]:
        """The sentences below the summary's table."""
        level, least = "95%", self.freedom[self.identified].min()
        if least < covariance.AMPLE_FREEDOM:
            level += f", from Student's t with as few as {least:.1f} degrees of freedom"
        unit = "rankings" if self.layout.ranked else "cases"
        size = f"{self.nobs:,.0f} {unit}; log-likelihood {self.llf:.3f}"
        of_sample = self.sample.notes() if self.sample else []
        errors = f"Standard errors are {self.errors}; the intervals are at {level}."
        return [f"{size}; base {self.specification.base}.", *of_sample, errors]

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the fit, without its data, to a folder that `cl.load` opens.

        Parameters
        ----------
        folder : str or path
            It is made if need be. An earlier fit in it is replaced, and other files are kept.

        Raises
        ------
        ChoiceError
            If the folder holds a `fit.json` that is no saved fit.
        OSError
            If the folder cannot be written. An earlier fit in it is then left whole.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> fit.save("fitted")
        >>> cl.load("fitted").params.equals(fit.params)
        True
        """
        shared = {field.name: getattr(self, field.name) for field in fields(Fit)}
        shared["_saved_sample"] = self.sample
        storage.write(folder, storage.Stored(registry.key_of(type(self)), shared, *self._stored()))

    def _stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What a model saves beyond the fields of Fit: values for JSON, and large arrays."""
        own = fields(self)[len(fields(Fit)) :]
        return {field.name: getattr(self, field.name) for field in own}, {}

    @classmethod
    def _restored(cls, stored: storage.Stored, device: str | None) -> Self:
        """The inverse of `_stored`. A model that has networks puts them on the device."""
        return cls(**stored.fields, **stored.extra)

    @property
    def _separable(self) -> bool:
        return type(self) is Fit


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
