"""Work on many alternatives, each beside like work on few. Simulated choices."""

import tracemalloc

import choicelens as cl
import numpy as np
import pandas as pd
from provenance import publish
from timer import best_of_three

SEED = 5
FORMULA = "price + rating | 0"


def simulate(cases, offered, ids):
    rng = np.random.default_rng(SEED)
    items = np.array([rng.choice(ids, offered, replace=False) for _ in range(cases)])
    price, rating = rng.normal(size=(2, cases, offered))
    utility = 0.5 * rating - price + rng.gumbel(size=(cases, offered))
    case, place = np.indices(items.shape)
    chosen = utility == utility.max(axis=1, keepdims=True)
    columns = {"id": case, "place": place, "item": items, "chosen": chosen}
    columns |= {"price": price, "rating": rating}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def measured(work):
    seconds = best_of_three(work).seconds
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return np.array([seconds, peak / 2**20])


def fit(table, alt):
    return cl.mnl(FORMULA, cl.ChoiceData.from_long(table, alt=alt))


def by_id(cases, alt):
    table = simulate(cases, 20, 5000)
    return measured(lambda: fit(table, alt))


def elasticities(alts):
    fitted = fit(simulate(40_000 // alts, alts, alts), "item")
    return measured(lambda: fitted.elasticities("price"))


def nested(count):
    data = cl.ChoiceData.from_long(simulate(3000, 3 * count, 3 * count), alt="item")
    nests = {k: range(3 * k, 3 * k + 3) for k in range(count)}
    return measured(lambda: cl.nested("price + rating", data, nests))


def main():
    pairs = {
        (f"mnl, {cases:,} cases of 20 out of 5,000 ids", "the same rows renumbered"): (
            by_id(cases, "item"),
            by_id(cases, "place"),
        )
        for cases in (2_000, 20_000, 200_000)
    }
    pairs["elasticities, 40,000 rows of 500 alternatives", "50 alternatives"] = (
        elasticities(500),
        elasticities(50),
    )
    pairs["nested, 3,000 cases of 50 nests of 3", "5 nests"] = (nested(50), nested(5))
    rows = [(*names, *many, *many / few) for names, (many, few) in pairs.items()]
    columns = ["work", "against", "seconds", "MB", "time ratio", "memory ratio"]
    table = pd.DataFrame(rows, columns=columns).round(2).round({"MB": 0})
    publish("catalogue_speed", table, source="simulated", seeds=[SEED])


if __name__ == "__main__":
    main()
