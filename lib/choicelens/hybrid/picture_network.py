"""Networks trained on the distinct pictures, whose held-out features go to the feature reader."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from choicelens.errors import ChoiceError
from choicelens.hybrid.folds import LEAST_FOLDS, MOST_CHECKS, Split, split
from choicelens.hybrid.network import EVALUATION_VALUES, hidden_layers
from choicelens.hybrid.recipes import Recipe
from choicelens.nets.architecture import Architecture
from choicelens.nets.backbones import encoder
from choicelens.nets.devices import Run
from choicelens.nets.pixels import SAMPLE_SIZE
from choicelens.nets.stopping import Best, RunningAverage
from choicelens.nets.training import train

COMPONENTS = 24  # of a network's features, beside its outputs
LEAST_PICTURES_A_FOLD = 16
MOST_VALIDATION_PICTURES = 2000
AVERAGES_A_CHECK = 4  # how often the running average is renewed between two checks


class PictureNetwork(nn.Module):
    """From one picture to its r and m, or for a scene to those of each alternative.

    Parameters
    ----------
    architecture : Architecture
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
        self,
        architecture: Architecture,
        shape: list[int],
        outputs: list[int],
        sample: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.shape, self.outputs = shape, outputs
        views = None if sample is None else sample[:, None]
        self.encoder = encoder(architecture, [1, *shape], views, scene=outputs[0] > 1)
        widths = [self.encoder.width, *architecture.hidden]
        self.hidden = hidden_layers(architecture, widths)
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
        count = len(positions) * decoded[0].size // EVALUATION_VALUES + 1
        batches = np.array_split(positions, count)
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


class Lesson(NamedTuple):
    """Distinct pictures, with what is to be read from them."""

    decoded: np.ndarray  # (files, height, width, 3) bytes
    positions: np.ndarray  # (pictures,): their places in `decoded`
    targets: Tensor  # (pictures, slots, outputs), of unit variance
    weights: Tensor  # likewise, with a mean of one

    def pixels(self, pictures: np.ndarray) -> Tensor:
        """The bytes of some of the pictures."""
        return _pixels(self.decoded, self.positions[pictures])

    def loss(self, outputs: Tensor, pictures: np.ndarray) -> Tensor:
        """The share of each output's variance that is missed, summed over the outputs."""
        errors = (outputs - self.targets[pictures]).square() * self.weights[pictures]
        return errors.mean(dim=(0, 1)).sum()


def cross_fit_pictures(
    lesson: Lesson, recipe: Recipe, run: Run
) -> tuple[list[PictureNetwork], list[np.ndarray]]:
    """Train a network for each fold of pictures, on the other folds.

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
    count, folds = len(lesson.positions), recipe.training.folds
    needed = folds * LEAST_PICTURES_A_FOLD
    if count < needed and folds > LEAST_FOLDS:
        raise ChoiceError(
            f"{count} distinct pictures are too few for {folds} folds, which need {needed}. "
            "Omit `folds`."
        )
    networks, blocks = [], []
    places = torch.randperm(count).numpy()
    for fold in range(folds if count >= needed else 0):
        pictures = split(places, fold, folds)
        title = run.title(f"Training fold {fold + 1} of {folds}")
        network = _train_fold(lesson, pictures, recipe, title)
        features = network.features_of(lesson.decoded, lesson.positions[pictures.held_out])
        network.learn_axes(features)
        networks.append(network)
        for own in network.blocks(features):
            blocks.append(np.zeros((count, own.shape[1])))
            blocks[-1][pictures.held_out] = own
    return networks, blocks


def _train_fold(
    lesson: Lesson, pictures: Split, recipe: Recipe, title: str | None
) -> PictureNetwork:
    """A running average of a network's weights, taken where it did best in validation."""
    architecture, training, _ = recipe
    sample = lesson.pixels(pictures.training[:SAMPLE_SIZE])
    network = PictureNetwork(architecture, [*sample.shape[1:]], [*lesson.targets.shape[1:]], sample)
    network.to(lesson.targets.device)
    validation = pictures.validation[:MOST_VALIDATION_PICTURES]
    interval = training.check_interval(len(pictures.training))
    average, best = RunningAverage(network), Best(network)
    losses = [np.inf]

    def loss_of(batch: Tensor) -> Tensor:
        return lesson.loss(network(lesson.pixels(batch.numpy())), batch.numpy())

    def finished(step: int) -> bool:
        average.update(1 if step == 1 else min(AVERAGES_A_CHECK / interval, 1))
        if step % interval:
            return False
        steady = average.module
        outputs = steady.head(steady.features_of(lesson.decoded, lesson.positions[validation]))
        losses.append(lesson.loss(outputs.unflatten(-1, steady.outputs), validation).item())
        best.offer(steady, losses[-1])
        earlier = min(losses[: -training.patience], default=np.inf)
        return min(losses[-training.patience :]) > earlier - training.least_gain

    schedule = training.schedule(MOST_CHECKS * interval)
    cases = torch.from_numpy(pictures.training)
    train(network, loss_of, cases, schedule, finished=finished, progress=title)
    return best.module


def _pixels(decoded: np.ndarray, positions: np.ndarray) -> Tensor:
    return torch.from_numpy(np.asarray(decoded[positions]))
