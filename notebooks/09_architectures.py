# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 09. Can a cleverer network avoid the bias?
#
# Erasing parts of a picture is drastic. Could the network instead be built to put what the table
# already says in one place, and pass only the rest to the utility?
#
# You will train the two designs that Sifringer and Alahi (2023) tried, check that each does what it
# was built to do, and see the coefficients stay wrong. Then you will find the table's variables
# inside the very term that was meant to be free of them. It runs in about a minute.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # simulated dilemmas; "real" downloads the responses of 10,188 people
profile = "quick"  # "full" uses every dilemma; "paper" also swaps in ResNet18, which takes hours

# %%
import choicelens as cl
import pandas as pd
import statsmodels.api as sm

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# The setting is that of notebook 08: the table $X'$ lacks `Man`, and the scenes are untouched.

# %%
data = cl.datasets.dilemmas(source, profile, seed)
listed = [name for name in cl.datasets.VARIABLES if name != "Man"]
without_man = " + ".join(listed)
train, test = cl.scenes.render(data, seed=seed).split(0.25, seed=seed)
full = cl.mnl(" + ".join(cl.datasets.VARIABLES), train)

# %% [markdown]
# ## The latent model
#
# Give the table's variables a place of their own. A *detection head* reads $\hat x$ from the
# picture, and beside it the network puts out one more number, the *residual* $r$. A second logit
# must predict the choice from these alone, with utility $\beta_I \cdot \hat x + c\,r$, and a
# penalty ties $\beta_I$ to $\beta$. The hope is that $\hat x$ then carries what the table says,
# which leaves $r$ only the men. The real utility gets only $r$. The loss, with the paper's weights,
# is
#
# $$L = L_\text{choice} + 10\,\text{mean}(x - \hat x)^2 + L_\text{second choice}
#   + {\lVert \beta - \beta_I \rVert}.$$

# %% tags=["hide-input"]
cl.plots.diagram(
    {
        "picture": (0, 1),
        "network": (1, 1),
        "detection $\\hat x$": (2, 2),
        "residual $r$": (2, 0.5),
        "match the\ntable's $x$": (3.3, 2.6),
        "second logit\n$\\beta_I \\cdot \\hat x + c\\,r$": (3.3, 1.4),
        "utility\n$\\beta \\cdot x + r$": (3.3, 0),
    },
    [(0, 1), (1, 2), (1, 3), (2, 4), (2, 5, "no gradient"), (3, 5), (3, 6), (5, 6, "betas tied")],
    title="The latent model: only the residual reaches the utility",
)

# %% tags=["nbval-ignore-output"]
options = {"profile": profile, "seed": seed}
latent = cl.lmnl(without_man, train, method="latent", **options)

# %% [markdown]
# ## The β-VAE with slicing
#
# A variational autoencoder, or VAE, describes a picture by some random numbers
# $z = \mu + \sigma\epsilon$, with $\epsilon$ standard normal. A penalty, the Kullback-Leibler
# divergence, pulls $z$ towards independent standard normals:
#
# $$\text{KL} = \frac{1}{2} \sum_j \bigl(\mu_j^2 + \sigma_j^2 - 1 - \log \sigma_j^2\bigr).$$
#
# Each piece of information now has a price, so the network should not pay to hold it twice. Cut $z$
# into two slices. One must reproduce $x$; the other, it is hoped, is left with the rest, and makes
# $r$. The loss is $L_\text{choice} + 10\,\text{mean}(x - \hat x)^2 + 0.01\,\text{KL}$. (The paper's
# equation 14 prints the KL with the opposite sign. The β in the name is the weight 0.01, and has
# nothing to do with our coefficients.)

# %% tags=["hide-input"]
cl.plots.diagram(
    {
        "picture": (0, 1),
        "network\n$\\mu, \\sigma$": (1, 1),
        "slice $z_d$": (2, 2),
        "slice $z_r$": (2, 0),
        "match the\ntable's $x$": (3.3, 2),
        "utility\n$\\beta \\cdot x + r(z_r)$": (3.3, 0),
        "KL penalty": (3.3, 1),
    },
    [(0, 1), (1, 2), (1, 3), (2, 4), (3, 5), (1, 6)],
    title="The β-VAE: one slice detects, and the other reaches the utility",
)

# %% tags=["nbval-ignore-output"]
vae = cl.lmnl(without_man, train, method="vae", **options)

# %% [markdown]
# ## A fair trial
#
# Both have the network, the optimiser and the 15 epochs of the plain joint model, which we train
# again beside them. `detected` is the share of the variance of $x$ that a detection head
# reproduces, averaged over the variables: it shows whether the design did its own job.
# `E_beta_refit` gives each a second chance, with $\beta$ maximised exactly at the trained network.

# %% tags=["nbval-ignore-output"]
plain = cl.lmnl(without_man, train, method="joint", **options)
hybrids = {"joint L-MNL(X', I)": plain, "latent L-MNL(X', I)": latent, "VAE L-MNL(X', I)": vae}
logits = {"MNL(X')": cl.mnl(without_man, train), "MNL(X)": full}
trial = cl.scoreboard(hybrids | logits, full, test).drop(columns="withheld")
for name, fit in hybrids.items():
    trial.loc[name, "E_beta_refit"] = cl.ratio_error(fit.refitted, full)
    trial.loc[name, "detected"] = fit.revealed.mean()
trial.round(3).rename_axis(columns=data.label)

# %% tags=["hide-input"]
cl.plots.ratios(
    {"latent": latent, "β-VAE": vae},
    truth=full,
    truth_label="full MNL",
    title="Neither design brings the ratios back",
)

# %% [markdown]
# The models predict well, and the heads detect: the β-VAE's less fully, since it pays for all that
# it passes on. Yet the ratios are still far from the full MNL's.
#
# ## Why they fail
#
# Look inside the term that should hold only the men. Regress it on `Man`, then on every variable,
# and see what the others add.


# %% tags=["nbval-ignore-output"]
def lead(name: str) -> pd.Series:
    """How much more of a variable the group aside has than the group ahead."""
    return test.wide(name).eval("aside - ahead")


leads = pd.DataFrame({name: lead(name) for name in cl.datasets.VARIABLES})
for name, fit in hybrids.items():
    term = fit.neural_term(test).eval("aside - ahead")
    for column, causes in {"term from Man": leads[["Man"]], "term from all": leads}.items():
        trial.loc[name, column] = sm.OLS(term, sm.add_constant(causes)).fit().rsquared
cl.results.record("architectures", trial.reset_index())
trial.loc[list(hybrids), ["term from Man", "term from all"]].round(2).rename_axis(
    columns=data.label
)

# %% [markdown]
# These are shares of the term's variance. If it held only the men, both columns would be one. The
# gap between them is the table's own variables, back inside $r$.
#
# Notebook 08's argument says why. Take $\delta$ from $\beta$, and let $r$ add
# $\delta \cdot x(I)$. Then go through the new losses:
#
# - The detection is as good as before. That one output *has* $x$ does not stop another having it.
# - In the latent model, take $\delta$ from $\beta_I$ too. The tie is unchanged, and with $c = 1$ so
#   is the second logit. Every loss is where it was: $\beta$ is still not identified.
# - In the β-VAE the KL does change, so this loss has a favourite $\delta$: the one that makes $r$
#   cheapest to encode. That can help, by keeping clutter out of $r$. But it is also cheaper to let
#   $\beta$ take over whatever part of the men's effect $x$ can predict, which is notebook 06's
#   omitted-variable bias. A penalty can choose among equally good fits, but it brings no news of
#   which is true.
#
# The missing thing is variation in $x$ that the picture does not show, and no design can make that.

# %%
if default_run:
    designs = trial.loc[["latent L-MNL(X', I)", "VAE L-MNL(X', I)"]]
    assert (designs["detected"] > [0.85, 0.5]).all(), "the detection heads should work"
    assert designs["loss"].max() < trial.loc["MNL(X')", "loss"], "the pictures should help predict"
    assert designs[["E_beta", "E_beta_refit"]].min(axis=None) > 1, "and the bias should remain"

# %% [markdown]
# ## Recap
#
# - A detection head shows that a network *can* see $x$. It does not keep $x$ out of the neural
#   term.
# - Extra losses either leave $\beta$ unidentified, or settle it on grounds that are not evidence.
# - The cure has to be in the data: the picture must stop showing $x$.
#
# ## Exercises
#
# **1.** The KL pulls two ways. Do the β-VAE's ratios end nearer to the full MNL, or to the one
# without `Man`?

# %% tags=["hide-cell", "nbval-ignore-output"]
distances = {name: cl.ratio_error(vae, logit) for name, logit in logits.items()}
pd.Series(distances, name=f"E_beta of the β-VAE against each ({data.label})").round(2)

# %% [markdown]
# **2.** Would the latent model's own intervals have warned you? Count how many of them contain the
# full MNL's estimate.

# %% tags=["hide-cell", "nbval-ignore-output"]
bounds = latent.conf_int()
inside = full.params[listed].between(bounds["lower"], bounds["upper"])
print(f"{inside.sum()} of {len(inside)} intervals contain it ({data.label}).")

# %% [markdown]
# ## On real responses: Table 2
#
# The stored result with `source="real"` and `profile="full"`: the median and range over three
# splits by person. The rows with masks come from the next notebook. The paper's sample, artwork and
# network differ from ours, so its columns are a near comparison. Our β-VAE does better than theirs,
# and is still several times further off than the orthogonal estimator under either mask.

# %% tags=["hide-input"]
real = None
if default_run:
    digits = {"E_beta": 2, "paper_E_beta": 2, "accuracy": 3, "paper_accuracy": 3}
    digits |= {"loss": 3, "paper_loss": 3}
    real = cl.results.median_and_range(cl.results.stored("table2"), "model", digits)
real

# %% [markdown]
# ## References
#
# - Sifringer, B. and Alahi, A. (2023). *Images in Discrete Choice Modeling: Addressing Data
#   Isomorphism in Multi-Modality Inputs.* Section 4.3 and Table 2.
# - Higgins, I. and others (2017). β-VAE: learning basic visual concepts with a constrained
#   variational framework. *ICLR*.
#
# Next: [10. How good must a mask be?](10_masking.ipynb)
