"""The detector, which reads a table's variables back from the pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from choicelens.data.arguments import name_list, whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns
from choicelens.erasure.locator import HEATS, Heat, Locator
from choicelens.errors import ChoiceError, listing
from choicelens.nets.devices import Run, choose_device, has_bfloat16, seeded
from choicelens.nets.inputs import Views
from choicelens.nets.picture_inputs import PictureInputs, picture_views
from choicelens.nets.training import Schedule, train

# For each variable, its (cases, slots) values.
Targets = dict[str, np.ndarray]
# For each variable, some pictures and their heat.
HeatMaps = dict[str, tuple[np.ndarray, np.ndarray]]

LARGEST_SIDE_PIXELS = 96  # pictures are scaled down to at most the area of this square
SAMPLE_BYTES = 36_000_000  # of the pictures on which a trained detector is calibrated
CASES_A_PASS = 64
LEAST_R2 = 0.3  # below this, a variable's heat map means nothing
# The penalty on sparse maps is an elastic net. Its L1 part keeps the background cold, and is
# higher for the map that subtracts, so that a count is read from the things counted and not from
# the gaps between them. Without its L2 part, heat would cover only one corner of a thing.
L1_PENALTIES = [[0.03], [0.15]]
L2_PENALTY = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    """A network that reads some variables from pictures, as `cl.detector` returns it.

    Attributes
    ----------
    locator : torch.nn.Module
        The network, which gives each variable's maps over a grid of cells.
    inputs : PictureInputs
        The shape of the pictures that it reads.
    places : torch.Tensor of shape (alternatives, rows, columns)
        If one picture shows all the alternatives, how much each cell counts for each of them.
    scale, constants : numpy.ndarray of shape (variables,)
        A reading is the sum over a variable's maps, times its scale, plus its constant.

    Examples
    --------
    >>> import choicelens as cl
    >>> scenes = cl.scenes.render(cl.simulate.moral_machine(100), width=80)
    >>> cl.detector(["Dog", "Cat"], scenes, steps=10, progress=False).variables
    ['Dog', 'Cat']
    """

    locator: Locator
    inputs: PictureInputs
    places: Tensor
    scale: np.ndarray
    constants: np.ndarray

    @property
    def variables(self) -> list[str]:
        """The names of the variables that it reads."""
        return self.locator.names

    def predict(self, data: ChoiceData) -> pd.DataFrame:
        """Read the variables from the pictures.

        Parameters
        ----------
        data : ChoiceData
            Cases with pictures like those of training. They need not have the variables.

        Returns
        -------
        pandas.DataFrame
            The unrounded readings, with a column for each variable and a row for each case and
            available alternative.

        Raises
        ------
        ChoiceError
            If the data have no pictures, or pictures of another shape.

        Examples
        --------
        >>> import choicelens as cl
        >>> scenes = cl.scenes.render(cl.simulate.moral_machine(500), width=80)
        >>> train, test = scenes.split(0.2)
        >>> reader = cl.detector("Dog", train, steps=300, progress=False)
        >>> print(reader.predict(test)["Dog"].corr(test.wide("Dog").stack()) > 0.9)
        True
        """
        return pd.DataFrame({name: data.by_row(x.T) for name, x in self._read(data).items()})

    def exact(self, data: ChoiceData) -> pd.Series:
        """Say in which cases the rounded readings equal the table's whole numbers.

        Parameters
        ----------
        data : ChoiceData
            Cases with pictures like those of training, and a column for each variable.

        Returns
        -------
        pandas.Series of bool
            For each case, whether every variable of every available alternative is read right.

        Raises
        ------
        ChoiceError
            If the data lack a variable, or have no pictures of the trained shape.

        Examples
        --------
        >>> import choicelens as cl
        >>> scenes = cl.scenes.render(cl.simulate.moral_machine(500), width=80)
        >>> train, test = scenes.split(0.2)
        >>> reader = cl.detector("Dog", train, steps=300, progress=False)
        >>> print(reader.exact(test).mean() > 0.9)
        True
        """
        truth = _columns(self.variables, data)
        wrong = np.any([x.round() != truth[name] for name, x in self._read(data).items()], axis=0)
        return pd.Series(~(wrong & data.available.T).any(axis=1), data.cases, name="exact")

    def _read(self, data: ChoiceData) -> Targets:
        readings = _readings(self, self.inputs.views(data), torch.arange(len(data)))
        return {name: readings[..., i] for i, name in enumerate(self.variables)}


def detector(
    variables: Sequence[str],
    data: ChoiceData,
    *,
    steps: int = 3000,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
) -> Detector:
    """Train a small network to read some columns back from the pictures, by least squares.

    It gives each variable a map over the picture, whose sum is the reading. It suits counts, and
    whatever else adds up over a picture. `cl.audit` and `cl.erase` use it for their heat maps.

    Parameters
    ----------
    variables : str or sequence of str
        The numeric columns to read.
    data : ChoiceData
        Cases with a picture for each alternative, or with one scene for all of them.
    steps : int, default 3000
        The number of training steps.
    seed : int, default 0
        It fixes the first weights and the batches.
    device : str, optional
        "cpu", "cuda" or a GPU such as "cuda:1". By default, a GPU if there is one.
    progress : bool, default True
        Whether to show a progress bar.

    Returns
    -------
    Detector
        The trained network, with `predict` and `exact`.

    Raises
    ------
    ChoiceError
        If the data have no pictures, a column is absent or not numeric, or an option is wrong.

    Examples
    --------
    >>> import choicelens as cl
    >>> scenes = cl.scenes.render(cl.simulate.moral_machine(500), width=80)
    >>> train, test = scenes.split(0.2)
    >>> reader = cl.detector(["Dog", "Cat"], train, steps=400, progress=False)
    >>> print(reader.exact(test).mean() > 0.9)
    True
    """
    targets = _columns(name_list("variables", variables), data)
    if not targets:
        raise ChoiceError("`variables` is empty. Name the columns to read from the pictures.")
    steps = whole_number("steps", steps)
    run = Run(choose_device(device), seed, progress)
    return train_detector(targets, data, run, steps, sparse=False)


def train_detector(
    targets: Targets, data: ChoiceData, run: Run, steps: int, *, sparse: bool
) -> Detector:
    """Train a detector of some values, which need not be columns.

    With `sparse`, the maps are penalised, so that they can serve as heat maps, and variables that
    they do not explain are refused. That makes a step slower, and the readings less exact.
    """
    where = run.device
    # `unit` is what a sum of one stands for, in standard deviations of its variable.
    if sparse:  # the maps start near zero, as most of their cells must end
        schedule = Schedule(steps, batch=24, rate=5e-3, anneal=True)
        first_bias, unit = -5.0, 1.0
    else:  # the best of those tried on simulated scenes, for a given time
        schedule = Schedule(steps, batch=5, rate=2e-2, anneal=True)
        first_bias, unit = 0.0, 0.03
    values = np.stack(list(targets.values()), axis=-1)
    available = data.available.T
    mean = values[available].mean(axis=0)
    scale = unit * values[available].std(axis=0).clip(1e-9)
    wanted = torch.tensor((values - mean) / scale, dtype=torch.float32, device=where)
    offered = torch.tensor(available[..., None], device=where)
    inputs, views = PictureInputs.prepare(data)
    cases = torch.arange(len(data))
    l1_penalties = torch.tensor(L1_PENALTIES, device=where)
    step_numbers = count(1)

    def loss_of(batch: Tensor) -> Tensor:
        with torch.autocast(where.type, torch.bfloat16, enabled=sparse and has_bfloat16(where)):
            maps = locator.maps(locator.features(views(batch).flatten(0, 1)))
        errors = (_sums(trained, maps, len(batch)) - wanted[batch]) * offered[batch]
        # The best constants cancel the mean errors, so they need no training.
        mean_errors = errors.sum(dim=(0, 1)) / offered[batch].sum()
        loss = (errors - mean_errors * offered[batch]).square().mean()
        if not sparse:
            return loss
        penalty = (maps * (l1_penalties + L2_PENALTY * maps)).sum() / len(maps) / len(targets)
        # It comes in slowly, or it would drive the maps to zero before they had learned anything.
        return loss + penalty * min(1, 2 * next(step_numbers) / steps) ** 2

    with seeded(run.seed, where):
        shrink = math.ceil(math.sqrt(inputs.shape[1] * inputs.shape[2]) / LARGEST_SIDE_PIXELS)
        locator = Locator(list(targets), shrink).to(where)
        nn.init.constant_(locator.head.bias, first_bias)
        grid = locator.features(views(cases[:1])[0]).shape[1:3]
        places = nn.Parameter(torch.ones(len(data.rows), *grid, device=where))
        trained = Detector(locator, inputs, places, scale, constants=mean)
        title = run.title("Training the detector")
        train(locator, loss_of, cases, schedule, groups=[{"params": [places]}], progress=title)
        sample = torch.randperm(len(data))[: SAMPLE_BYTES // math.prod(inputs.shape) + 8]

    shown = available[sample.numpy()]
    truth = values[sample.numpy()][shown]
    residuals = truth - _readings(trained, views, sample)[shown]
    if sparse:
        _require_read(locator.names, residuals, truth)
        _measure_peaks(locator, views, sample)
    return replace(trained, constants=mean + residuals.mean(axis=0))


def heat_of_highest(
    trained: Detector, targets: Targets, data: ChoiceData, examples: int, heat: Heat
) -> HeatMaps:
    """Return, for each target, the pictures in which its value is highest and their heat."""
    found = {}
    for name, values in targets.items():
        order = np.argsort(-np.where(data.available.T, values, -np.inf), axis=None, kind="stable")
        cases, slots = np.unravel_index(order[:examples], values.shape)
        views = picture_views(data.take(cases))(torch.arange(len(cases)))
        # One scene serves every slot.
        pictures = views[torch.arange(len(cases)), torch.from_numpy(slots) % views.shape[1]]
        heats = trained.locator.heat(pictures, heat)[..., trained.variables.index(name)]
        found[name] = (pictures.numpy(), heats.cpu().numpy())
    return found


def _columns(names: list[str], data: ChoiceData) -> Targets:
    columns = Columns(data)
    return {name: columns.grid(columns.numbers(name)).T for name in names}


def _sums(trained: Detector, maps: Tensor, cases: int) -> Tensor:
    """Add up the maps of some cases' pictures over their cells, to (cases, slots, variables)."""
    added, subtracted = maps.unbind(dim=-2)
    net = (added - subtracted).unflatten(0, (cases, -1))
    if trained.inputs.shape[0] == 1:  # in one scene, whose a thing is depends on where it is
        return torch.einsum("cyxv,ayx->cav", net[:, 0], trained.places)
    return net.sum(dim=(2, 3))


@torch.no_grad()
def _readings(trained: Detector, views: Views, cases: Tensor) -> np.ndarray:
    """Read any number of cases, and return (cases, slots, variables) in the variables' units."""
    sums = []
    for batch in cases.split(CASES_A_PASS):
        features = trained.locator.features(views(batch).flatten(0, 1))
        sums.append(_sums(trained, trained.locator.maps(features), len(batch)))
    return torch.cat(sums).cpu().numpy() * trained.scale + trained.constants


def _require_read(names: list[str], residuals: np.ndarray, truth: np.ndarray) -> None:
    """Refuse the variables of which the maps explain too little."""
    read = residuals.var(axis=0) < (1 - LEAST_R2) * truth.var(axis=0)
    unread = np.array(names)[~read].tolist()
    if unread:
        raise ChoiceError(
            f"The detector finds no place in the pictures that shows {listing(unread)}. Either "
            "they do not show it, or they do in a way that is not local, such as by repeating "
            "a picture with its values. Then no mask can help."
        )


def _measure_peaks(locator: Locator, views: Views, cases: Tensor) -> None:
    """Give the locator each variable's usual peak of heat in these cases."""
    batches = cases.split(CASES_A_PASS)
    for usual, kind in zip(locator.peaks, HEATS, strict=True):
        heats = (locator.heat(views(batch).flatten(0, 1), kind) for batch in batches)
        peaks = torch.cat([heat.amax(dim=(1, 2)) for heat in heats])
        # They are weighted by themselves, so that pictures without a rare thing do not count.
        usual.copy_((peaks.square().sum(dim=0) + 1e-12) / (peaks.sum(dim=0) + 1e-12))
