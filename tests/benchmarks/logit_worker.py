"""Time one package on one simulated problem, from a DataFrame to estimates and standard errors.

Usage: logit_worker.py PACKAGE MODEL CASES. Prints `ready` once set up, then JSON for each fit.
"""

import sys

import numpy as np
import pandas as pd
from timer import report_fits

ALTS, VARIABLES = 5, [f"x{k}" for k in range(20)]


def simulate(model, cases, long):
    """The table in the layout that the package wants, so that none pays for reshaping."""
    rng = np.random.default_rng(cases)
    x = rng.standard_normal((len(VARIABLES), cases, ALTS if model == "generic" else 1))
    beta = rng.normal(0, 0.3, (len(VARIABLES), 1 if model == "generic" else ALTS))
    utility = sum(column * b for column, b in zip(x, beta, strict=True))
    choice = (utility + np.linspace(0, 1, ALTS) + rng.gumbel(size=(cases, ALTS))).argmax(axis=1)
    if long:
        alt = np.tile(np.arange(ALTS), cases)
        columns = {"id": np.arange(cases).repeat(ALTS), "alt": alt}
        columns["chosen"] = (alt == choice.repeat(ALTS)).astype(int)
        columns |= {
            n: np.broadcast_to(c, (cases, ALTS)).ravel() for n, c in zip(VARIABLES, x, strict=True)
        }
        return pd.DataFrame(columns, copy=False)
    suffixes = [f"_{j}" for j in range(ALTS)] if model == "generic" else [""]
    columns = {
        n + s: c[:, j] for n, c in zip(VARIABLES, x, strict=True) for j, s in enumerate(suffixes)
    }
    return pd.DataFrame(columns | {"choice": choice})


def choicelens(model):
    import choicelens as cl

    mnl, terms = cl.mnl, " + ".join(VARIABLES)

    def fit(table):
        if model == "generic":
            result = mnl(terms, cl.ChoiceData.from_long(table, "id", "alt", "chosen"))
        else:
            result = mnl(f"0 | {terms}", cl.ChoiceData.from_wide(table, "choice"))
        return result.llf, result.bse

    return model == "generic", fit


def xlogit(model):
    from xlogit import MultinomialLogit

    def fit(table):
        result = MultinomialLogit()
        result.fit(
            *(table[VARIABLES], table["chosen"], VARIABLES),
            alts=table["alt"],
            ids=table["id"],
            isvars=VARIABLES if model == "chooser" else None,
            fit_intercept=True,
            verbose=0,
        )
        return result.loglikelihood, result.stderr

    return True, fit


def statsmodels(model):
    import statsmodels.api as sm
    from statsmodels.discrete.conditional_models import ConditionalLogit

    def fit(table):
        if model == "generic":
            x = table[VARIABLES].join(pd.get_dummies(table["alt"], drop_first=True, dtype=float))
            result = ConditionalLogit(table["chosen"], x, groups=table["id"]).fit(disp=False)
        else:
            result = sm.MNLogit(table["choice"], sm.add_constant(table[VARIABLES])).fit(disp=False)
        return result.llf, result.bse

    return model == "generic", fit


def biogeme(model):
    from biogeme.biogeme import BIOGEME
    from biogeme.database import Database
    from biogeme.expressions import Beta, LinearTermTuple, LinearUtility, Variable
    from biogeme.models import loglogit

    def coefficient(name):
        return Beta(name, 0, None, None, 0)

    def utility(j):
        pairs = [(n, f"{n}_{j}") if model == "generic" else (f"{n}_{j}", n) for n in VARIABLES]
        terms = LinearUtility(
            [LinearTermTuple(coefficient(f"b{b}"), Variable(x)) for b, x in pairs]
        )
        return terms + coefficient(f"asc{j}") if j else terms if model == "generic" else 0

    def fit(table):
        likelihood = loglogit({j: utility(j) for j in range(ALTS)}, None, Variable("choice"))
        quiet = {"generate_html": False, "generate_yaml": False, "save_iterations": False}
        result = BIOGEME(Database("simulated", table), likelihood, **quiet).estimate()
        return result.final_log_likelihood, result.robust_variance_covariance_matrix

    return False, fit


if __name__ == "__main__":
    package, model, cases = sys.argv[1:]
    long, fit = {f.__name__: f for f in (choicelens, xlogit, statsmodels, biogeme)}[package](model)
    report_fits(lambda table: fit(table)[0], simulate(model, int(cases), long))
