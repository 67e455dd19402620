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
GRID_POINTS = 200
ROUNDING_SHARE = 1e-6  # of the range of all predictions: about what 32-bit arithmetic can resolve
ROWS_A_PREDICTION = 8000


def curves(
    predict: Predict, table: pd.DataFrame, feature: str, grid: ArrayLike | None = None
) -> pd.DataFrame:
    """Predict for each row of a table, as one feature runs over a grid and the others stay.

    These are individual conditional expectation curves (Goldstein et al. 2015).

    Parameters
    ----------
    predict : callable
        Any function from a DataFrame to one number a row, such as a fit's `predict`.
    table : pandas.DataFrame
        The individuals, a row for each.
    feature : str
        The numeric column to vary.
    grid : array-like of float, optional
        Its values, which are sorted and used once each. By default there are up to 200: half
        evenly spaced over the column's range, and half at quantiles of its distinct values.

    Returns
    -------
    pandas.DataFrame
        The predictions, with the table's index and a column for each value of the grid.

    Raises
    ------
    ChoiceError
        If `feature` is not a numeric column of the table.

    Examples
    --------
    >>> import choicelens as cl
    >>> import pandas as pd
    >>> table = pd.DataFrame({"hours": [10, 40], "wage": [15, 20]})
    >>> cl.monotone.curves(lambda t: t["hours"] * t["wage"], table, "hours", [0, 10, 20])
    hours  0.0    10.0   20.0
    0       0.0  150.0  300.0
    1       0.0  200.0  400.0
    """
    require_one_of("numeric feature", feature, table.select_dtypes(["number", "bool"]))
    if grid is None:
        values = np.unique(table[feature].astype(float))
        levels = np.linspace(0, 1, GRID_POINTS // 2)
        evenly_spaced = np.quantile([values.min(), values.max()], levels)
        grid = np.append(np.quantile(values, levels), evenly_spaced)
    points = np.unique(np.asarray(grid, float))
    # A small table is repeated for several points at once, to save calls of `predict`.
    calls = min(len(points), len(points) * len(table) // ROWS_A_PREDICTION + 1)
    found = []
    for some in np.array_split(points, calls):
        moved = table.iloc[np.tile(np.arange(len(table)), len(some))]
        moved = moved.assign(**{feature: some.repeat(len(table))})
        found.append(np.asarray(predict(moved), float).reshape(len(some), len(table)))
    return pd.DataFrame(np.concatenate(found).T, table.index, pd.Index(points, name=feature))


def choice_curves(
    fit: Fit, data: ChoiceData, column: str, alt: Any, grid: ArrayLike
) -> pd.DataFrame:
    """Predict an alternative's probability in each case, as one of its attributes runs over a grid.

    Parameters
    ----------
    fit : Fit
        Any fitted choice model.
    data : ChoiceData
        The cases. Those that do not offer `alt` are left out.
    column : str
        The numeric attribute to vary. The other alternatives keep their values.
    alt : str or int
        The name of the alternative.
    grid : array-like of float
        The attribute's values, which are sorted and used once each.

    Returns
    -------
    pandas.DataFrame
        The probabilities, with a row for each case and a column for each value of the grid.

    Raises
    ------
    ChoiceError
        If the data have no such alternative, or the fit cannot predict for them.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.datasets.travel_mode()
    >>> fit = cl.mnl("cost + wait", data)
    >>> paths = cl.monotone.choice_curves(fit, data, "cost", "air", [50, 100, 150])
    >>> paths.shape, paths.mean().is_monotonic_decreasing
    ((210, 3), True)
    """
    offered = data.take(np.flatnonzero(data.offers(alt).any(axis=0)))
    points = pd.Index(np.unique(np.asarray(grid, float)), name=column)
    found = [fit.predict(offered.assign_for(alt, **{column: value}))[alt] for value in points]
    return pd.DataFrame(np.transpose(found), offered.cases, points)


def violations(paths: pd.DataFrame, direction: int) -> np.ndarray:
    """Find each curve's largest move in the wrong direction, between any two of its points.

    Parameters
    ----------
    paths : pandas.DataFrame
        A row for each curve, as `curves` and `choice_curves` give them.
    direction : {1, -1}
        1 if the curves should never fall, and -1 if they should never rise.

    Returns
    -------
    numpy.ndarray of shape (curves,)
        The size of the move, which is zero for a monotone curve. A move of less than a millionth
        of the range of all the curves is taken for rounding, and counts as zero.

    Raises
    ------
    ChoiceError
        If a prediction is missing or infinite.

    Examples
    --------
    >>> import choicelens as cl
    >>> import pandas as pd
    >>> paths = pd.DataFrame([[1.0, 2.0, 3.0, 4.0], [1.0, 5.0, 4.0, 2.0]])
    >>> cl.monotone.violations(paths, 1)
    array([0., 3.])
    """
    rising = direction * paths.to_numpy()
    if not np.isfinite(rising).all():
        raise ChoiceError(f"Some predictions along `{paths.columns.name}` are not numbers.")
    falls = (np.maximum.accumulate(rising, axis=1) - rising).max(axis=1)
    return np.where(falls > ROUNDING_SHARE * np.ptp(rising), falls, 0)


def monotonicity(
    predict: Predict, table: pd.DataFrame, monotone: Mapping[str, int]
) -> pd.DataFrame:
    """Measure how monotone any model is, by following each row along each feature.

    Parameters
    ----------
    predict : callable
        Any function from a DataFrame to one number a row, such as a fit's `predict`.
    table : pandas.DataFrame
        The individuals, a row for each. They are followed over the default grid of `curves`.
    monotone : mapping of str to {-1, 1}
        For a numeric column, 1 if the prediction should never fall as the column rises, and -1
        if it should never rise.

    Returns
    -------
    pandas.DataFrame
        A row for each feature. `share` is the share of individuals whose curve never goes the
        wrong way, and `worst` is the largest such move, in the units of `predict`.

    Raises
    ------
    ChoiceError
        If a feature is not a numeric column, a direction is wrong, or a prediction is missing.

    Examples
    --------
    >>> import choicelens as cl
    >>> import pandas as pd
    >>> table = pd.DataFrame({"x": [0, 1, 2, 3], "slope": [1, 2, 3, -2]})
    >>> cl.monotone.monotonicity(lambda t: t["slope"] * t["x"], table, {"x": 1})
             share  worst
    feature
    x         0.75    6.0
    """
    check_directions(monotone, None)
    wrong = [violations(curves(predict, table, name), way) for name, way in monotone.items()]
    rows = [((falls == 0).mean(), falls.max()) for falls in wrong]
    return pd.DataFrame(rows, pd.Index(list(monotone), name="feature"), columns=["share", "worst"])


def shape(paths: pd.DataFrame) -> pd.Series:
    """Measure how rough some curves are and how much they differ, whatever their level and units.

    Parameters
    ----------
    paths : pandas.DataFrame
        A row for each curve, as `curves` and `choice_curves` give them.

    Returns
    -------
    pandas.Series
        `roughness` is a curve's total change of slope, over the mean size of a slope; it is zero
        for straight lines. `individuality` is the share of the curves' variation that their mean
        curve leaves; it is zero if they are parallel.

    Examples
    --------
    These two lines are straight, and their mean is flat.

    >>> import choicelens as cl
    >>> import pandas as pd
    >>> cl.monotone.shape(pd.DataFrame([[0, 1, 2], [2, 1, 0]]))
    roughness        0.0
    individuality    1.0
    dtype: float64
    """
    centred = paths.to_numpy() - paths.to_numpy().mean(axis=1, keepdims=True)
    slopes = np.diff(centred) / np.diff(paths.columns)
    bends = np.abs(np.diff(slopes)).sum(axis=1)
    if not slopes.any():  # all the curves are flat
        return pd.Series({"roughness": 0.0, "individuality": 0.0})
    roughness = bends.mean() / np.abs(slopes).mean()
    individuality = centred.var(axis=0).mean() / centred.var()
    return pd.Series({"roughness": roughness, "individuality": individuality})
