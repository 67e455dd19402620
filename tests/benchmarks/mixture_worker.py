"""Time one package on one mixture model, from a long table to estimates and standard errors.

Usage: mixture_worker.py PACKAGE TABLE SETTING, where the table has the columns `person`, `case`,
`alt` and `chosen`, and then its variables. A mixed logit's setting is the number of Halton draws,
and a latent class logit's the number of classes. Prints `ready`, and then JSON for each fit.
"""

import sys

import numpy as np
import pandas as pd
from timer import report_fits


def variables(table):
    return list(table.columns[4:])


def is_panel(table):
    return table["person"].nunique() < table["case"].nunique()


def read(table):
    import choicelens as cl

    person = "person" if is_panel(table) else None
    data = cl.ChoiceData.from_long(table, "case", "alt", "chosen", person=person)
    return " + ".join(variables(table)) + " | 0", data


def random(table):
    """Every coefficient is normal, except that of a variable whose name says that it is common."""
    return [name for name in variables(table) if not name.startswith("common")]


def choicelens_mixed(draws):
    from choicelens import mixed
    from scipy import stats  # noqa: F401, as xlogit imports it before it is timed

    def fit(table):
        options = {"draws": draws, "sequence": "halton"} if draws else {}
        return mixed(*read(table), dict.fromkeys(random(table), "normal"), **options).llf

    return fit


def xlogit(draws):
    from xlogit import MixedLogit

    def fit(table):
        result, names = MixedLogit(), variables(table)
        result.fit(
            *(table[names], table["chosen"], names),
            alts=table["alt"],
            ids=table["case"],
            panels=table["person"] if is_panel(table) else None,
            randvars=dict.fromkeys(random(table), "n"),
            n_draws=draws,
            verbose=0,
        )
        return result.loglikelihood

    return fit


def choicelens_classes(classes):
    from choicelens import latent_class

    return lambda table: latent_class(*read(table), classes).llf


def starts(table, classes):
    """One set of starting values for a peer, which has no search of its own."""
    return np.random.default_rng(0).normal(0, 0.1, (classes, len(variables(table))))


def widened(table):
    wide = table.pivot(index="case", columns="alt", values=variables(table)).astype(float)
    wide.columns = [f"{name}_{alt}" for name, alt in wide.columns]
    answers = table[table["chosen"] == 1].set_index("case")[["person", "alt"]]
    return wide.join(answers).rename(columns={"alt": "choice"})


def larch(classes):
    import larch as lx

    def fit(table):
        alts, models, membership = sorted(table["alt"].unique().tolist()), {}, lx.Model()
        for c in range(classes):
            models[101 + c] = model = lx.Model()
            model.choice_co_code, model.availability_co_vars = (
                "choice",
                dict.fromkeys(alts, "choice > 0"),
            )
            for alt in alts:
                terms = [lx.P(f"{x}_class{c}") * lx.X(f"{x}_{alt}") for x in variables(table)]
                model.utility_co[alt] = sum(terms[1:], terms[0])
            if c:
                membership.utility_co[101 + c] = lx.P(f"class{c}")
        data = lx.Dataset.construct.from_idco(widened(table)).dc.set_altids(alts)
        whole = lx.LatentClass(membership, models, datatree=data, groupid="person")
        values = np.ndenumerate(starts(table, classes))
        whole.pvals = {f"{variables(table)[k]}_class{c}": value for (c, k), value in values}
        whole.set_cap(25)
        result = whole.maximize_loglike(method="slsqp", quiet=True)
        whole.calculate_parameter_covariance()
        return result.loglike

    return fit


if __name__ == "__main__":
    package, path, setting = sys.argv[1:]
    packages = (choicelens_mixed, xlogit, choicelens_classes, larch)
    fit = {f.__name__: f for f in packages}[package](int(setting))
    report_fits(fit, pd.read_csv(path))
