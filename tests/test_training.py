"""The training loop, and the rules by which it stops."""

import numpy as np
import pytest
import torch
from choicelens.hybrid.cross_fitting import EarlyStopping
from choicelens.hybrid.folds import split
from choicelens.hybrid.recipes import Training
from choicelens.nets.stopping import RunningAverage
from choicelens.nets.training import Schedule, train
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize("anneal", [False, True])
def test_the_rate_warms_up_and_falls_as_a_cosine(anneal):
    """Under a constant gradient, each of Adam's steps is as long as the rate."""
    model, path = torch.nn.Linear(1, 1, bias=False).double(), []

    def loss_of(batch):
        path.append(model.weight.item())
        return model.weight.sum()

    train(model, loss_of, torch.arange(4), Schedule(100, 2, 0.1, anneal=anneal))
    done = np.arange(1, 100) / 100
    shares = np.minimum(20 * done, np.cos(np.pi * done / 2) ** 2) if anneal else 1
    np.testing.assert_allclose(-np.diff(path), 0.1 * shares, 1e-6)


def test_the_running_average_covers_batch_statistics_and_leaves_the_original():
    module = torch.nn.BatchNorm1d(1)
    average = RunningAverage(module)
    module.weight.detach().fill_(5)
    module.running_mean.fill_(8)
    average.update(0.25)
    assert (average.module.weight.item(), average.module.running_mean.item()) == (2, 2)
    assert module.weight.item() == 5


def checks_until_stop(choice_losses, unexplained):
    network = torch.nn.Linear(1, 1)
    stopping = EarlyStopping(network, Training(patience=3, least_gain=0.02))
    for check, losses in enumerate(zip(choice_losses, unexplained, strict=True), start=1):
        network.bias.detach().fill_(check)
        if stopping.should_stop(network, *losses):
            break
    return check, stopping.utility.module.bias.item(), stopping.control.module.bias.item()


FLAT, STEPS = np.ones((10, 20)), np.arange(10)[:, None]


@pytest.mark.parametrize(
    ("choice_losses", "unexplained", "checks"),
    [
        (FLAT[:, 0], FLAT, 4),
        (1 - 1e-4 * STEPS[:, 0], FLAT, 4),
        (1 - 1e-3 * STEPS[:, 0], FLAT, 10),
        # One variable gains while another loses, so that the total stands still.
        (FLAT[:, 0], FLAT / 2 + 0.03 * STEPS * (np.eye(20)[0] - np.eye(20)[1]), 10),
        # None gains enough alone.
        (FLAT[:, 0], FLAT - 0.002 * STEPS, 10),
        # All are revealed already.
        (FLAT[:, 0], FLAT * 0.1 - 0.01 * STEPS, 4),
    ],
)
def test_each_kind_of_progress_keeps_training_going(choice_losses, unexplained, checks):
    assert checks_until_stop(choice_losses, unexplained)[0] == checks


def test_each_head_keeps_the_network_of_its_own_best_check():
    losses = [np.abs(STEPS[:, 0] - 1), 0.5 + FLAT * np.abs(STEPS - 3) / 10]
    assert checks_until_stop(*losses) == (7, 2, 4)


@given(st.integers(2, 5), st.integers(0, 99))
def test_no_person_is_in_two_parts_of_a_split_and_each_is_held_out_once(folds, seed):
    persons = np.random.default_rng(seed).permutation(200).repeat(2)
    splits = [split(persons, fold, folds, validated=fold) for fold in range(folds)]
    for parts in splits:
        assert sum(len(set(persons[part])) for part in parts) == 200
        assert 0.1 < len(parts.validation) / (400 - len(parts.held_out)) < 0.15
    assert sorted(np.concatenate([parts.held_out for parts in splits])) == [*range(400)]
