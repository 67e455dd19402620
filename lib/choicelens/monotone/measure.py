"""Following each individual along one feature, with the others held as they are."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, require_one_of
from choicelens.estimation.fit import Fit
from choicelens.monotone.directions import check_directions

Predict = Callable[[pd.DataFrame], ArrayLike]
POINTS = 200
ROUNDING = 1e-6  # of the range of all predictions: about what 32-bit arithmetic can resolve
BATCH_ROWS = 8000


def curves(
    predict: Predict, table: pd.DataFrame, feature: str, grid: ArrayLike | None = None
) -> pd.DataFrame:
    """A row of predictions for each individual, as `feature` runs over a grid.

    The default grid is half evenly spaced over the table's range, and half where its values lie.
    """
    require_one_of("numeric feature", feature, table.select_dtypes(["number", "bool"]))
    if grid is None:
        values, places = np.unique(table[feature].astype(float)), np.linspace(0, 1, POINTS // 2)
        grid = np.append(np.quantile(values, places), np.quantile(values[[0, -1]], places))
    points, found = np.unique(np.asarray(grid, float)), []
    for some in np.array_split(
        points, min(len(points), len(points) * len(table) // BATCH_ROWS + 1)
    ):
        moved = table.iloc[np.tile(np.arange(len(table)), len(some))]
        moved = moved.assign(**{feature: some.repeat(len(table))})
        found.append(np.asarray(predict(moved), float).reshape(len(some), len(table)))
    return pd.DataFrame(np.concatenate(found).T, table.index, pd.Index(points, name=feature))


def choice_curves(
    fit: Fit, data: ChoiceData, column: str, alt: Any, grid: ArrayLike
) -> pd.DataFrame:
    """For each case that offers `alt`, its probability as its own `column` runs over a grid."""
    offered = data.take(np.flatnonzero(data.offers(alt).any(axis=0)))
    points = pd.Index(np.unique(np.asarray(grid, float)), name=column)
    found = [fit.predict(offered.assign_for(alt, **{column: value}))[alt] for value in points]
    return pd.DataFrame(np.transpose(found), offered.cases, points)


def violations(paths: pd.DataFrame, direction: int) -> np.ndarray:
    """For each curve, its largest move the wrong way between any two points."""
    rising = direction * paths.to_numpy()
    if not np.isfinite(rising).all():
        raise ChoiceError(f"Some predictions along `{paths.columns.name}` are not numbers.")
    falls = (np.maximum.accumulate(rising, axis=1) - rising).max(axis=1)
    return np.where(falls > ROUNDING * np.ptp(rising), falls, 0)


def monotonicity(
    predict: Predict, table: pd.DataFrame, monotone: Mapping[str, int]
) -> pd.DataFrame:
    """For each feature, the `share` of individuals whose curve never goes the wrong way.

    `worst` is the largest such move, in the units of `predict`, which may be any model's.
    """
    check_directions(monotone, None)
    wrong = [violations(curves(predict, table, name), way) for name, way in monotone.items()]
    rows = [((falls == 0).mean(), falls.max()) for falls in wrong]
    return pd.DataFrame(rows, pd.Index([*monotone], name="feature"), ["share", "worst"])


def shape(paths: pd.DataFrame) -> pd.Series:
    """How rough some curves are, and how much they differ, whatever their level and units.

    `roughness` is the total change of slope over the mean size of a slope: zero for straight lines.
    `individuality` is the share of their variation that the mean curve leaves: zero if parallel.
    """
    centred = paths.to_numpy() - paths.to_numpy().mean(axis=1, keepdims=True)
    slopes = np.diff(centred) / np.diff(paths.columns)
    roughness = np.abs(np.diff(slopes)).sum(axis=1).mean() / (np.abs(slopes).mean() or 1)
    individuality = centred.var(axis=0).mean() / (centred.var() or 1)
    return pd.Series({"roughness": roughness, "individuality": individuality})
