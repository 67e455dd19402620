"""Networks trained on the distinct pictures, whose held-out features go to the feature reader."""

from copy import deepcopy
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from choicelens.errors import ChoiceError
from choicelens.hybrid.cross_fitting import MOST_CHECKS, VALIDATION_EVERY
from choicelens.hybrid.network import EVALUATION_VALUES, SAMPLE_CASES, hidden_layers
from choicelens.nets.backbones import encoder
from choicelens.nets.recipes import LEAST_FOLDS, Recipe
from choicelens.nets.training import Schedule, train

COMPONENTS = 24  # of a network's features, beside its outputs
LEAST_PICTURES_A_FOLD = 16
MOST_VALIDATION_PICTURES = 2000


class PictureNetwork(nn.Module):
    """From one picture to its r and m, or for a scene to those of each alternative.

    Parameters
    ----------
    recipe : Recipe
    shape : list of int
        Of a picture: height, width and 3.
    outputs : list of int
        The slots, and the outputs for each.
    sample : Tensor, optional
        Some training pictures. It is None when saved weights are to be loaded.
    """

    centre: Tensor
    axes: Tensor

    def __init__(
        self, recipe: Recipe, shape: list[int], outputs: list[int], sample: Tensor | None = None
    ) -> None:
        super().__init__()
        self.shape, self.outputs = shape, outputs
        views = None if sample is None else sample[:, None]
        self.encoder = encoder(recipe, [1, *shape], views, scene=outputs[0] > 1)
        widths = [self.encoder.width, *recipe.hidden]
        self.hidden = hidden_layers(recipe, widths)
        width = widths[0] + widths[-1]
        self.head = nn.Linear(width, outputs[0] * outputs[1])
        nn.init.zeros_(self.head.get_parameter("weight"))
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("axes", torch.zeros(width, COMPONENTS))

    def features(self, pixels: Tensor) -> Tensor:
        """(pictures, features): what the head sees."""
        encoded = self.encoder(pixels[:, None].to(self.centre.device))[:, 0]
        return torch.cat([encoded, self.hidden(encoded)], dim=-1)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.features(pixels)).unflatten(-1, self.outputs)

    @torch.no_grad()
    def features_of(self, decoded: np.ndarray, positions: np.ndarray) -> Tensor:
        """The features of any number of decoded pictures, in eval mode."""
        self.eval()
        batches = np.array_split(
            positions, len(positions) * decoded[0].size // EVALUATION_VALUES + 1
        )
        return torch.cat([self.features(_pixels(decoded, some)) for some in batches if len(some)])

    def learn_axes(self, features: Tensor) -> None:
        """Find the main components of some pictures' features."""
        self.centre = features.mean(dim=0)
        directions = torch.linalg.svd(features - self.centre, full_matrices=False).Vh[:COMPONENTS]
        self.axes[:, : len(directions)] = directions.T

    @torch.no_grad()
    def blocks(self, features: Tensor) -> list[np.ndarray]:
        """The outputs and the main components, as two blocks for the feature reader."""
        centred = features - self.centre
        return [(centred @ axes).cpu().numpy() for axes in (self.head.weight.T, self.axes)]


def cross_fit_pictures(
    recipe: Recipe,
    decoded: np.ndarray,
    positions: np.ndarray,
    targets: Tensor,
    weights: Tensor,
    *,
    progress: bool,
) -> tuple[list[PictureNetwork], list[np.ndarray]]:
    """Train a network for each fold of pictures, on the other folds.

    Parameters
    ----------
    recipe : Recipe
    decoded : ndarray of bytes, (files, height, width, 3)
    positions : ndarray of int, (pictures,)
        Of the distinct pictures in `decoded`.
    targets, weights : Tensor, (pictures, slots, outputs)
        On the device to train on. The targets have unit variance, and the weights a mean of one.
    progress : bool

    Returns
    -------
    networks : list of PictureNetwork
        None at all if the pictures are too few to train on.
    blocks : list of ndarray, each (pictures, features)
        Each network's blocks, which are zero outside its own fold.

    Raises
    ------
    ChoiceError
        If more than the least number of folds are asked for, and the pictures are too few for them.
    """
    needed = recipe.folds * LEAST_PICTURES_A_FOLD
    if len(positions) < needed and recipe.folds > LEAST_FOLDS:
        raise ChoiceError(
            f"{len(positions)} distinct pictures are too few for {recipe.folds} folds, which need "
            f"{needed}. Omit `folds`."
        )
    networks, blocks = [], []
    places = torch.randperm(len(positions)).numpy()
    for fold in range(recipe.folds if len(places) >= needed else 0):
        held_out = places % recipe.folds == fold
        checked = ~held_out & (places // recipe.folds % VALIDATION_EVERY == 0)
        training, validation = np.flatnonzero(~held_out & ~checked), np.flatnonzero(checked)
        title = f"Training fold {fold + 1} of {recipe.folds}" if progress else None
        lesson = _Lesson(decoded, positions, targets, weights)
        network = lesson.trained(recipe, training, validation[:MOST_VALIDATION_PICTURES], title)
        features = network.features_of(decoded, positions[held_out])
        network.learn_axes(features)
        networks.append(network)
        for own in network.blocks(features):
            blocks.append(np.zeros((len(positions), own.shape[1])))
            blocks[-1][held_out] = own
    return networks, blocks


class _Lesson:
    """Pictures with what is to be read from them."""

    def __init__(
        self, decoded: np.ndarray, positions: np.ndarray, targets: Tensor, weights: Tensor
    ) -> None:
        self.decoded, self.positions = decoded, positions
        self.targets, self.weights = targets, weights

    def loss(self, outputs: Tensor, pictures: np.ndarray) -> Tensor:
        """The share of each output's variance that is missed, summed over the outputs."""
        errors = (outputs - self.targets[pictures]).square() * self.weights[pictures]
        return errors.mean(dim=(0, 1)).sum()

    def trained(
        self, recipe: Recipe, training: np.ndarray, validation: np.ndarray, title: str | None
    ) -> PictureNetwork:
        """A running average of a network's weights, taken where it did best on `validation`."""
        sample = _pixels(self.decoded, self.positions[training[:SAMPLE_CASES]])
        shapes = [*sample.shape[1:]], [*self.targets.shape[1:]]
        network = PictureNetwork(recipe, *shapes, sample).to(self.targets.device)
        interval = max(recipe.check_every, len(training) // recipe.batch // 2)
        averaging = get_ema_multi_avg_fn(max(1 - 4 / interval, 0))
        average = AveragedModel(network, multi_avg_fn=averaging, use_buffers=True)
        best, losses = network, [np.inf]

        def loss_of(batch: Tensor) -> Tensor:
            return self.loss(network(_pixels(self.decoded, self.positions[batch])), batch.numpy())

        def finished(step: int) -> bool:
            nonlocal best
            average.update_parameters(network)
            if step % interval:
                return False
            steady = cast(PictureNetwork, average.module)
            outputs = steady.head(steady.features_of(self.decoded, self.positions[validation]))
            loss = self.loss(outputs.unflatten(-1, steady.outputs), validation).item()
            if loss < min(losses):
                best = deepcopy(steady)
            losses.append(loss)
            earlier = min(losses[: -recipe.patience], default=np.inf)
            return min(losses[-recipe.patience :]) > earlier - recipe.least_gain

        schedule = Schedule(MOST_CHECKS * interval, recipe.batch, recipe.rate, recipe.weight_decay)
        train(
            network,
            loss_of,
            torch.from_numpy(training),
            schedule,
            finished=finished,
            progress=title,
        )
        return best


def _pixels(decoded: np.ndarray, positions: np.ndarray) -> Tensor:
    return torch.from_numpy(np.asarray(decoded[positions]))
