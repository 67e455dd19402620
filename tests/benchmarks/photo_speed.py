"""The default fit on real photographs, against fine-tuning ResNet18. The choices are simulated."""

import os
import tempfile
from pathlib import Path

import choicelens as cl
import pandas as pd
import timm
from choicelens.hybrid.recipes import PHOTOGRAPHS
from interface_speed import QUIET, SEED, Clock
from provenance import publish

FORMULA, CHOICES = "price + rating", 4000
RESNET = "resnet18.a1_in1k"
COLUMNS = ["--case", "id", "--alt", "listing", "--choice", "chosen", "--image", "photo"]


def main(folder):
    clock, losses, prices = Clock(), {}, {}
    rooms = cl.datasets.photographs("rooms")
    data, test, large = (
        cl.simulate.listings(rooms, "within pictures", count, SEED + i)
        for i, count in enumerate([CHOICES, CHOICES, 10 * CHOICES])
    )

    def fitted(name, table, **options):
        def work():
            read = cl.ChoiceData.from_long(table, "id", "listing", "chosen", image="photo")
            return cl.lmnl(FORMULA, read, **QUIET, **options)

        fit = clock(name, work)
        losses[name], prices[name] = fit.score(test)["loss"], fit.params["price"]

    for name in (PHOTOGRAPHS["backbone"], RESNET):  # downloading is not timed
        timm.create_model(name, pretrained=True)
    os.environ["CHOICELENS_CACHE"] = str(folder / "cache")
    fitted("default, empty cache", data.table)
    fitted("default, full cache", data.table)
    fitted("default, full cache, ten times the choices", large.table)
    data.table.to_csv(table := folder / "rooms.csv", index=False)
    options = [table, *COLUMNS, "--formula", FORMULA, "--out", folder / "fit"]
    clock.command("fit --image --out, full cache", "fit", *options)
    fitted("ResNet18, fine-tuned jointly", data.table, method="joint", backbone=RESNET)
    for name, formula in {"no pictures": FORMULA, "oracle": f"{FORMULA} + quality"}.items():
        fit = cl.mnl(formula, data)
        losses[name], prices[name] = fit.score(test)["loss"], fit.params["price"]

    table = pd.DataFrame({"seconds": clock.seconds, "held_out_loss": losses, "price": prices})
    table.insert(1, "times_default", table["seconds"] / table["seconds"].iloc[0])
    print(table)
    source = "simulated choices among real rooms"
    publish("photo_speed", table.reset_index(names="fit"), source=source, seeds=[SEED])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
