# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 13. Intervals that cover
#
# A 95% interval promises to contain the truth in 95 of 100 studies. Which estimators keep that
# promise when the pictures partly repeat the table?
#
# You will try four on a simulation whose truth is known, see why the last differs from a repair
# that sounds just like it, and read what it assumes. It runs in about a minute.

# %% tags=["parameters"]
congruence = 0.6  # the chance that a scene is left untouched, from 0 to 1
seed = 0
source = "builtin"  # simulated dilemmas; with "real", the full MNL has to stand in for the truth
profile = "quick"  # "full" uses every dilemma; "paper" also swaps in ResNet18, which takes hours

# %%
import choicelens as cl
import numpy as np
import pandas as pd

default_run = (congruence, seed, source, profile) == (0.6, 0, "builtin", "quick")

# %% [markdown]
# ## A world with a known answer
#
# Only a simulation can measure bias. These respondents follow a linear logit exactly, with known
# coefficients. As before the table lacks `Man`, and as in notebook 11 some scenes are untouched.

# %%
data = cl.datasets.dilemmas(source, profile, seed)
listed = [name for name in cl.datasets.VARIABLES if name != "Man"]
without_man = " + ".join(listed)
if source == "builtin":
    data = cl.simulate.moral_machine(len(data), seed)
    truth = data.truth[listed]
else:
    truth = cl.mnl(" + ".join(cl.datasets.VARIABLES), data).params[listed]
shown = cl.scenes.render(data, hide=listed, congruence=congruence, seed=seed)

# %% [markdown]
# ## Two that we know
#
# The MNL ignores the pictures. The joint L-MNL uses them, and takes its standard errors, as the
# paper does, from the logit alone with the network held fixed. That treats the neural term as if it
# had been known beforehand. But where $r$ can stand in for $\beta \cdot x$, most of the doubt about
# $\beta$ is doubt about $r$.

# %% tags=["nbval-ignore-output"]
fits = {"MNL without Man": cl.mnl(without_man, shown)}
fits["joint, network fixed"] = joint = cl.lmnl(
    without_man, shown, method="joint", profile=profile, seed=seed
)

# %% [markdown]
# ## A tempting repair
#
# If the neural term has swallowed part of $\beta \cdot x$, why not take it out afterwards? Regress
# the term on $x$, keep only the residual, and fit the logit again beside that. This is *post-hoc
# orthogonalisation*.

# %%
leads = np.column_stack([np.diff(shown.wide(name)) for name in listed])  # aside less ahead
causes = np.column_stack([leads, np.ones(len(leads))])
term = np.diff(joint.neural_term()).ravel()
residual = pd.Series(term - causes @ np.linalg.lstsq(causes, term)[0], shown.cases)
beside = shown.assign(rest=lambda t: t["ResponseID"].map(residual) * (t["side"] == "aside"))
fits["post-hoc"] = cl.mnl(f"{without_man} + rest", beside)

# %% [markdown]
# ## Ours
#
# The default estimator removes in the other direction. It takes out of $x$ whatever the picture
# predicts, and learns $\beta$ from $x - m(I)$. If $r$ and $m$ are both a little wrong, the bias is
# roughly the *product* of their errors, which is small. And since the networks never saw the cases
# on which $\beta$ is estimated, their overfitting cannot pass for evidence. These two ideas are
# double machine learning (Chernozhukov et al. 2018); Farrell, Liang and Misra (2021) carry it to
# models such as the logit, where $m$ must be weighted by the likelihood's curvature.

# %% tags=["nbval-ignore-output"]
report = cl.audit(without_man, shown, profile=profile, seed=seed)
fits["orthogonal"] = report.fit

# %% tags=["hide-input"]
cl.plots.coefficients(fits, truth=truth, title="Four estimators against the truth")

# %% tags=["nbval-ignore-output"]
table = cl.against_truth(fits, truth).eval("error = abs(estimate - truth)")
verdict = table.groupby("model", sort=False)[["covered", "error", "se"]].mean()
cl.results.record("intervals", verdict.reset_index())
verdict.round(3).rename_axis(columns=data.label)

# %% [markdown]
# Read `error` against `se`: an honest estimator's typical error is about 0.8 of its standard error.
# The joint one can pass that test in a single sample, so we will judge it on many below.
#
# The post-hoc estimates lie near those of the MNL without `Man`. Men go with the other characters,
# so the *right* neural term is correlated with $x$. Forcing it to be uncorrelated hands the men's
# effect straight back to $\beta$.
#
# The orthogonal intervals are the widest, and the audit says why. Much of each variable can be
# read. Below the limit that costs only precision, and a variable that has lost over two thirds of
# its information is called "weakly identified". Past the limit, its coefficient is withheld.

# %% tags=["hide-input"]
cl.plots.audit(report, title=f"What the scenes give away at congruence {congruence:g}")

# %%
if default_run:
    assert verdict.loc["orthogonal", "covered"] >= 0.75, "one sample's intervals miss together"
    assert verdict.loc[["MNL without Man", "post-hoc"], "covered"].max() < 0.5
    apart = (fits["post-hoc"].params - fits["MNL without Man"].params)[listed].abs().mean()
    assert apart < verdict.loc["post-hoc", "error"] / 2, "post-hoc should keep the MNL's bias"
    assert verdict.loc["orthogonal", "se"] > 1.4 * verdict.loc["joint, network fixed", "se"]

# %% [markdown]
# ## Many studies
#
# One sample cannot test a promise about many. The stored table below repeats the simulation with
# 2,500 dilemmas, drawing new respondents, scenes and networks each time. The `scale` rows inpaint
# only that share of each character, which is the hard case. `withheld` is the share of coefficients
# that got no number, `coverage` is over the rest, and `widening` compares the intervals with those
# of the full MNL, which has the column `Man`.

# %% tags=["hide-input"]
stored = None
if default_run:
    stored = cl.results.stored("calibration_images").set_index(["scenario", "model"]).round(3)
    stored = stored.rename_axis(columns="simulated dilemmas")
stored

# %% [markdown]
# ## What it assumes
#
# 1. **Utility is $\beta \cdot x + r(I)$, with logit errors.** Nothing that goes with $x$ and
#    matters is missing from both table and picture.
# 2. **What was erased matters only through $\beta \cdot x$.** No test can check this.
# 3. **The networks learn well enough.** The theory needs their errors to shrink as data grow. A
#    confounder that the network cannot see is an omitted variable like any other, and the more
#    cases you have, the narrower the interval that its bias has to fit into. Notebook 16 takes
#    this up for photographs.
# 4. **An audit can prove a leak, but not its absence.** A better network might read more. That is
#    why a network that learned nothing gives no verdict.
#
# ## Recap
#
# - Errors that hold the network fixed stay narrow just when $\beta$ is least known.
# - Making $r$ orthogonal to $x$ brings back the omitted-variable bias. Make $x$ orthogonal to the
#   picture instead.
# - The default estimator pays for a leak with wider intervals, and past a limit withholds.
#
# ## Exercises
#
# **1.** If a share $R^2$ of a variable is revealed, its standard error should grow by about
# $1/\sqrt{1 - R^2}$. Compare that with the audit's `widening`.

# %% tags=["hide-cell", "nbval-ignore-output"]
report.table.assign(rule=lambda t: (1 - t["revealed"]) ** -0.5).head(5).round(2)

# %% [markdown]
# **2.** How many more dilemmas would make up for the leak?

# %% tags=["hide-cell", "nbval-ignore-output"]
factor = report.table["widening"].median() ** 2
print(f"About {factor:.1f} times as many, since errors fall with the square root ({data.label}).")

# %% [markdown]
# ## References
#
# - Chernozhukov, V., Chetverikov, D., Demirer, M., Duflo, E., Hansen, C., Newey, W. and Robins, J.
#   (2018). Double/debiased machine learning for treatment and structural parameters. *The
#   Econometrics Journal* 21.
# - Farrell, M., Liang, T. and Misra, S. (2021). *Deep Learning for Individual Heterogeneity: An
#   Automatic Inference Framework.*
#
# Next: [14. Networks that know which way is up](14_monotonicity.ipynb)
