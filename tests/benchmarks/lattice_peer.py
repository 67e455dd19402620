"""Our lattice network against an ensemble built from pytorch-lattice's layers, on Adult.

Both get the same knots, validation rows, batches and number of steps. The peer's learning rate is
chosen on the validation rows, and its time is that of the chosen run alone.
"""

from copy import deepcopy

import choicelens as cl
import numpy as np
import pandas as pd
import pytorch_lattice as pl
import torch
from choicelens.monotone import fitting
from choicelens.monotone.encoding import Encoding
from choicelens.nets.training import Schedule, train
from provenance import publish
from sklearn.metrics import roc_auc_score
from timer import timed

RISING = {"education-num": 1, "capital-gain": 1, "hours-per-week": 1}
PIECES, LATTICES, RANK, SEED = 80, 16, 4, 0
RISK = torch.nn.functional.binary_cross_entropy_with_logits


class Peer(torch.nn.Module):
    def __init__(self, encoding):
        super().__init__()
        up, unit = pl.Monotonicity.INCREASING, {"output_min": 0.0, "output_max": 1.0}
        self.sizes = [1] * len(encoding.knots) + [*map(len, encoding.categories.values())]
        ways = [up if name in RISING else None for name in [*encoding.knots, *encoding.categories]]
        self.calibrators = torch.nn.ModuleList(
            pl.layers.CategoricalCalibrator(size, **unit)
            if size > 1
            else pl.layers.NumericalCalibrator(
                np.linspace(0, 1, PIECES + 1), monotonicity=way, **unit
            )
            for size, way in zip(self.sizes, ways, strict=True)
        )
        self.lattices = pl.layers.RTL(ways, LATTICES, RANK, random_seed=SEED)
        self.add = pl.layers.Linear(LATTICES, [up] * LATTICES)

    def forward(self, x):
        columns = [c.argmax(1, True) if c.shape[1] > 1 else c for c in x.split(self.sizes, 1)]
        inputs = [layer(c.double()) for layer, c in zip(self.calibrators, columns, strict=True)]
        return self.add(self.lattices(torch.cat(inputs, dim=1)))[:, 0]


def fit_peer(table, rate):
    encoding = Encoding.of(table.drop(columns="rich"), PIECES)
    x, y = encoding(table), torch.tensor(table["rich"].to_numpy(float))
    order = torch.from_numpy(np.random.default_rng(SEED).permutation(len(table)))
    validation, training = order.tensor_split([round(fitting.VALIDATION_SHARE * len(table))])
    torch.manual_seed(SEED)
    model, states = Peer(encoding), {}

    @torch.no_grad()
    def project(step):
        for layer in [*model.calibrators, model.lattices, model.add]:
            layer.apply_constraints()
        if step % fitting.STEPS_A_CHECK == 0:
            states[RISK(model(x[validation]), y[validation]).item()] = deepcopy(model.state_dict())

    schedule = Schedule(len(training) // fitting.ROWS_A_STEP, fitting.BATCH_ROWS, rate, anneal=True)
    train(model, lambda rows: RISK(model(x[rows]), y[rows]), training, schedule, finished=project)
    model.load_state_dict(states[min(states)])
    return min(states), lambda t: model(encoding(t)).detach().numpy()


def main():
    table, test = cl.datasets.adult("train"), cl.datasets.adult("test")
    options = {"model": "lattice", "pieces": PIECES, "seed": SEED}
    our_seconds, ours = timed(cl.monotone.fit, table, "rich", RISING, **options)
    tried = [timed(fit_peer, table, rate) for rate in (0.003, 0.01, 0.03)]
    peer_seconds, (_, peer) = min(tried, key=lambda timing: timing.result[0])  # by validation loss
    fits = {
        "choicelens": (our_seconds, ours.decision_function),
        "pytorch-lattice": (peer_seconds, peer),
    }
    rows = {
        name: {
            "AUC": roc_auc_score(test["rich"], predict(test)),
            "monotone": cl.monotone.monotonicity(predict, test[:2000], RISING)["share"].min(),
            "times_ours": seconds / our_seconds,
        }
        for name, (seconds, predict) in fits.items()
    }
    result = pd.DataFrame(rows).T.rename_axis("package").round(4)
    print(result)
    publish("lattice_peer", result.reset_index(), source="real", seeds=[SEED])


if __name__ == "__main__":
    main()
