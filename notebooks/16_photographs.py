# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 16. Photographs, and what a network misses
#
# People see more in a photograph than any network does, and sellers charge for what people see.
# What can still be known about the price coefficient when the network misses a part of it?
#
# You will build a reader of pictures and watch it give a wrong answer with a small standard error.
# You will then find that the remedy depends on how the study was designed: one design removes the
# bias, one lets us bound it, and one leaves only an assumption. It runs in about a minute.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # drawn houses; "real" downloads photographs, real choices and a backbone
profile = "quick"  # "full" simulates twice as many choices

# %%
import tempfile

import choicelens as cl
import numpy as np
import pandas as pd
from scipy.optimize import brentq

# %% tags=["hide-input"]
default_run = (seed, source, profile) == (0, "builtin", "quick")
choices = 4000 if profile == "quick" else 8000
scratch = tempfile.TemporaryDirectory()

# %% [markdown]
# ## A market with a known answer
#
# Only a simulation can measure bias, so the choices are simulated even when the pictures are real.
# Each person picks one of three listings, and a listing's utility is
#
# $$U = -\text{price} + 0.5\,\text{rating} + q + \varepsilon, \qquad
# \text{price} = 0.7\,q + e.$$
#
# The quality $q$ belongs to the picture and has unit variance. The error $\varepsilon$ is Gumbel,
# the noise $e$ is normal with a standard deviation of 0.7, and the rating is unrelated to all of
# them. We keep $q$ in the table to check our answers, but an analyst would not have it.
#
# We use two collections of pictures. In the *clear* one a good network can see nearly all of the
# quality, and in the *murky* one about half. With `source="real"` they are rooms, whose quality is
# the kind of room, and streets, whose quality is how much real people liked them. Otherwise they
# are drawn houses, whose lawn shows a chosen share of the quality.

# %%
if source == "real":
    clear, murky = cl.datasets.photographs("rooms"), cl.datasets.photographs("streets")
    options = {"seed": seed}
else:
    clear = cl.simulate.house_pictures(f"{scratch.name}/clear", 1500, seed, visible=0.95)
    murky = cl.simulate.house_pictures(f"{scratch.name}/murky", 1000, seed + 1, visible=0.55)
    options = {"seed": seed, "backbone": "compact"}  # this network needs no download

formula = "price + rating"
catalogue = cl.simulate.listings(murky, "catalogue", choices, seed)

# %% tags=["hide-input", "nbval-ignore-output"]
ranked = catalogue.wide("quality")["first"].to_numpy()
examples = np.argsort(ranked)[np.linspace(40, choices - 40, 6).astype(int)]
cl.plots.gallery(
    catalogue.images.pixels(examples)[:, 0],
    [f"quality {ranked[case]:+.1f}" for case in examples],
    title=f"The pictures show a part of the quality ({catalogue.label})",
    columns=6,
)

# %% [markdown]
# ## A reader that misses something
#
# A *reader* is anything that turns a picture into two predictions: $r$, its utility, and $m$, the
# expected value of a variable given the picture. Notebook 13 put both into the logit as controls,
# so that $\beta$ is learned from $x - m$, the part of the price that the picture does not predict.
#
# Here is about the simplest reader there is. It describes a picture by the mean colour of four
# horizontal bands, and finds $m$ by least squares. That is enough to see a green lawn, though not
# much of a real street.


# %%
def band_colours(data: cl.ChoiceData) -> np.ndarray:
    """A row for each listing: a constant, and red, green and blue in each band."""
    pixels = data.images.pixels(np.arange(len(data)))
    bands = pixels.reshape(len(data.table), 4, -1, 3).mean(axis=2)
    return np.column_stack([np.ones(len(bands)), bands.reshape(len(bands), -1)])


def with_reader(data: cl.ChoiceData) -> cl.ChoiceData:
    """The data with a column `m`: the price that the picture predicts."""
    colours = band_colours(data)
    return data.assign(m=colours @ np.linalg.lstsq(colours, data.table["price"])[0])


# %% tags=["nbval-ignore-output"]
catalogue = with_reader(catalogue)
attempts = {
    "without pictures": cl.mnl(f"{formula} | 0", catalogue),
    "with our reader": cl.mnl(f"{formula} + m | 0", catalogue),
    "oracle": cl.mnl(f"{formula} + quality | 0", catalogue),
}
cl.compare(attempts)

# %% [markdown]
# The *oracle* is the logit that is given $q$, and it finds the true price coefficient of $-1$.
# Without pictures, a high price seems hardly to deter anyone, because it comes with a high quality.
# Our reader removes only a part of that bias, and its standard error gives no hint of the rest.
#
# The reason is the formula for an omitted variable. Whatever the reader missed is still in the
# utility, and it is still in $x - m$, because the seller saw it and charged for it:
#
# $$\text{bias} \approx \frac{\operatorname{cov}(x - m,\; q)}{\operatorname{var}(x - m)}
# = \frac{0.7\,v}{0.49\,v + 0.49},$$
#
# where $v$ is the share of the variance of $q$ that was missed. To test the formula we need readers
# of known skill, so we make them by adding noise to the true quality.

# %%
rng, skills = np.random.default_rng(seed), {}
for seen in (0.01, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0):
    noise = rng.normal(0, np.sqrt(1 / seen - 1), len(catalogue.table))
    glimpsed = catalogue.assign(glimpse=catalogue.table["quality"] + noise)
    fit = cl.mnl(f"{formula} + glimpse", glimpsed)
    skills[seen] = [fit.params["price"], *fit.conf_int().loc["price"]]

# %% tags=["hide-input"]
shares, (estimate, lower, upper) = np.array([*skills]), np.array([*skills.values()]).T
ax = cl.plots.axes(
    "The bias lasts until the reader sees nearly everything",
    "share of the quality's variance that the reader sees (simulated choices)",
    "price coefficient",
)
missed_share = np.linspace(0, 1)
ax.plot(
    1 - missed_share,
    -1 + 0.7 * missed_share / (0.49 * missed_share + 0.49),
    color=cl.plots.GREY,
    label="the formula",
)
ax.errorbar(shares, estimate, [estimate - lower, upper - estimate], fmt="o", label="95% interval")
ax.axhline(-1, color="black", linewidth=1, label="truth")
cl.plots.legend(ax)

# %% [markdown]
# The estimates follow the formula. They tend to lie a little nearer to zero, because utility that
# is left in the error shrinks every coefficient of a logit. Even a reader that sees nine tenths of
# the quality is several standard errors off, and more choices would only narrow the intervals
# around the wrong value. A better network helps, but no network can show that it has missed
# nothing. For that we must turn to the design of the study.
#
# ## Design 1: the price changes between showings of a picture
#
# In most surveys a picture comes back with different prices. We can then compare the picture with
# itself. Mundlak (1978) showed that it is enough to add the picture's own mean price
# ${\bar{x}}_i$ as a control:
#
# $$V_{it} = \beta\,x_{it} + \gamma\,{\bar{x}}_i + u_i.$$
#
# Given ${\bar{x}}_i$, the price varies only between the showings $t$ of picture $i$, and nothing in
# the picture can go with that. No reader is needed at all.

# %% tags=["nbval-ignore-output"]
survey = cl.simulate.listings(murky, "within pictures", choices, seed)
survey = survey.assign(mean_price=lambda table: table.groupby("photo")["price"].transform("mean"))
mundlak = cl.mnl(f"{formula} + mean_price | 0", survey)
within = cl.lmnl(formula, survey, **options)
cl.compare({"by hand": mundlak, "cl.lmnl": within})

# %% [markdown]
# The two agree, and both are near the truth. The library found the design for itself, by checking
# each variable against the pictures' contents. It also treats $u_i$, the rest of a picture's
# utility, as a normal random effect, which removes the slight shrinkage that our version keeps.
#
# ## Design 2: a catalogue
#
# In a catalogue each listing has one price, and many people see it. The price never changes within
# a picture, so Mundlak's control would be the price itself. But the choices now tell us *how much*
# the reader missed: some listings are chosen more often than the model expects, time after time.
#
# Sum the residuals of picture $i$ over its showings to get $g_i = \sum_t (y_{it} - p_{it})$. If the
# model were complete, $g_i$ would have the variance $h_i = \sum_t p_{it}(1 - p_{it})$. A missed
# utility $u_i$ adds about $h_i u_i$ to it, so this *over-dispersion* measures the variance of $u$:
#
# $$\operatorname{E}[g_i^2] \approx h_i + \sigma^2 h_i^2.$$


# %%
def missed_variance(fit: cl.Fit) -> float:
    """The variance of the pictures' own utilities, by the method of moments."""
    table, p = fit.data.table, fit.predict().to_numpy().ravel()
    g = (table["chosen"] - p).groupby(table["photo"]).sum()
    h = pd.Series(p * (1 - p)).groupby(table["photo"]).sum()
    return (g**2 - h).sum() / (h**2).sum()


# %% tags=["nbval-ignore-output"]
variances = pd.Series({name: missed_variance(fit) for name, fit in attempts.items()})
variances.round(2).to_frame("missed variance").rename_axis(columns=catalogue.label)

# %% [markdown]
# The oracle has missed nothing, and our reader has missed a good deal. That alone is not a bias:
# missed utility biases the price coefficient only if the price goes with it, and this the data
# cannot tell. So we need an assumption, and the natural one is *equal selection* (Oster 2019):
# sellers charge as much for a unit of utility that the reader missed as for one that it saw.
#
# Suppose that the estimate has a bias $b$. Then it has taken $b\,x$ from the picture's utility, and
# we must give that back. The utility that was seen is really $s + b\,m$, where $s$ is the fitted
# term, and the utility that was missed is really $u + b\,(x - m)$. Equal selection says that the
# regression of $x$ on each has the same slope:
#
# $$\frac{\operatorname{cov}(x,\; s + b\,m)}{\operatorname{var}(s + b\,m)}
# = \frac{b\,\operatorname{var}(x - m)}{\sigma^2 + b^2\,\operatorname{var}(x - m)}.$$
#
# Everything here but $b$ has been measured, so we can solve for it.

# %% tags=["nbval-ignore-output"]
reader, (x, m) = attempts["with our reader"], catalogue.table[["price", "m"]].to_numpy().T


def difference_in_slopes(b: float) -> float:
    seen, left = (reader.params["m"] + b) * m, np.var(x - m)
    on_missed = b * left / (variances["with our reader"] + b**2 * left)
    return np.cov(x, seen, ddof=0)[0, 1] / np.var(seen) - on_missed


implied_bias = brentq(difference_in_slopes, 0, 10)
print(f"Bias implied by equal selection: {implied_bias:.2f}")
print(f"Actual bias: {reader.params['price'] + 1:.2f} ({catalogue.label})")

# %% [markdown]
# Equal selection is true in this simulation, and it recovers most of the bias. It falls somewhat
# short because our simple estimate of $\sigma^2$ is shrunk, like the coefficients.
#
# In a real market the assumption is only a guess, so the library does not correct the estimate with
# it. It takes $\sigma^2$ at its upper confidence limit, doubles the bias that follows, and extends
# the interval by that much on the side where the truth would lie. The extension is called the
# *allowance*.

# %% tags=["nbval-ignore-output"]
bounded = cl.lmnl(formula, catalogue, **options)
bounded

# %% [markdown]
# The estimate of price is still far from $-1$, and the interval now admits it. The interval is wide
# because the data leave that much open. The rating gets no allowance, since nothing that was seen
# goes with it. Both standard errors treat a listing as one observation of its price and rating,
# however often it was shown.
#
# ## Design 3: each picture appears once
#
# If no picture recurs, its missed utility cannot be told from the error $\varepsilon$, so nothing
# measures $\sigma^2$, and we must assume its size as well. The library keeps equal selection, and
# assumes two more things.
#
# First, the missed utility is no larger than the seen. The price then covaries with it no more than
# with the seen, so $b\,\operatorname{var}(x - m) \le \operatorname{cov}(x,\; s + b\,m)$. Second,
# the missed utility makes up at most 40% of the variance of $x - m$. If $\gamma$ is the fitted
# coefficient of $m$, so that $s = \gamma\,m$, these give
#
# $$b \le \frac{\gamma\,\operatorname{var}(m)}{\operatorname{var}(x - m) - \operatorname{var}(m)}
# \qquad \text{and} \qquad b \le \frac{0.4}{0.6}\,\gamma.$$
#
# The allowance is the tighter of the two. The first is void once half of the price is revealed.

# %% tags=["nbval-ignore-output"]
one_off = with_reader(cl.simulate.listings(clear, "shown once", choices, seed))
gamma = cl.mnl(f"{formula} + m | 0", one_off).params["m"]
predicted, left = one_off.table["m"].var(), one_off.table.eval("price - m").var()
bound = gamma * predicted / max(left - predicted, predicted * 0.6 / 0.4)
assumed = cl.lmnl(formula, one_off, **options)
print(f"With our reader: {-bound:.2f}. With the library's: {assumed.allowance['price']:.2f}.")

# %% [markdown]
# On the drawn houses the two bounds are close, as both readers see the lawn. The allowance is wide
# although little was in fact missed, because the data cannot say so. On the real rooms our reader
# is almost blind, and its bound is almost zero: a bound that is judged by what was seen is too
# small when little was seen. If you fear that much is hidden, `allowance=2` doubles the extension.
#
# ## The three designs side by side

# %% tags=["nbval-ignore-output"]
fits = {
    ("murky", "within pictures"): within,
    ("murky", "catalogue"): bounded,
    ("clear", "shown once"): assumed,
}
for name, photos in {"clear": clear, "murky": murky}.items():
    for design in ("within pictures", "catalogue", "shown once"):
        if (name, design) not in fits:
            data = cl.simulate.listings(photos, design, choices, seed)
            fits[name, design] = cl.lmnl(formula, data, **options)

# %% tags=["hide-input", "nbval-ignore-output"]
order = ["within pictures", "catalogue", "shown once"]
rows = {f"{design}, {name}": fits[name, design] for design in order for name in ("clear", "murky")}
prices = pd.DataFrame(
    [
        [fit.params["price"], fit.bse["price"], *fit.conf_int().loc["price"]]
        for fit in rows.values()
    ],
    index=[*rows],
    columns=["estimate", "se", "lower", "upper"],
)
sampling = prices.eval("lower = estimate - 1.96 * se").eval("upper = estimate + 1.96 * se")
cl.plots.intervals(
    {"sampling error alone": sampling, "with the allowance": prices},
    title="Only variation within pictures is narrow and right, whatever the reader sees",
    xlabel="price coefficient, with 95% interval (simulated choices)",
    truth=pd.Series(-1.0, prices.index),
)

# %% [markdown]
# Within pictures, it does not matter how much the reader sees. In a catalogue, the allowance is
# small where little was missed and large where much was. When each picture appears once, the
# allowance is *smaller* for the murky pictures, although their bias is larger, because it can only
# follow what was seen, and so that interval can still miss. If you can design the study, show each
# picture at several prices.

# %% tags=["hide-input"]
if default_run:
    assert reader.params["price"] + 1 > 8 * reader.bse["price"]
    assert abs(mundlak.params["price"] - within.params["price"]) < 0.06
    assert abs(within.params["price"] + 1) < 3 * within.bse["price"] < 0.15
    assert abs(variances["oracle"]) < 0.05 and variances["with our reader"] > 0.15
    assert abs(implied_bias - reader.params["price"] - 1) < 0.15
    assert bounded.params["price"] > -0.7 and bounded.conf_int().loc["price", "lower"] < -1
    assert abs(bound + assumed.allowance["price"]) < 0.15
    assert fits["clear", "catalogue"].allowance["price"] > bounded.allowance["price"] / 2
    assert fits["murky", "shown once"].allowance["price"] > assumed.allowance["price"]
    assert all(fit.design["price"] == design for (_, design), fit in fits.items())

# %% [markdown]
# ## Real choices among snacks
#
# Folke et al. (2016) had 24 people bid for 72 snacks, and then choose among three at a time from
# their pictures. Does the bid predict the choice, or does it only stand in for an attractive
# wrapper? Each person made their own bid, so the bid changes between showings of one picture, and
# this is design 1. The cell runs with `source="real"`, and otherwise shows its stored result.

# %% tags=["nbval-ignore-output"]
if source == "real":
    snacks = cl.datasets.snacks()
    models = {
        "without pictures": cl.mnl("bid", snacks),
        "cl.lmnl": cl.lmnl("bid", snacks, seed=seed),
        "a dummy for each snack": cl.mnl("bid + snack", snacks.assign(snack=snacks.table["photo"])),
    }
    bids = [[name, fit.params["bid"], fit.bse["bid"]] for name, fit in models.items()]
    bids = pd.DataFrame(bids, columns=["model", "bid", "se"])
    cl.results.record("snacks", bids)
else:
    bids = cl.results.stored("snacks")
bids.set_index("model")[["bid", "se"]].round(2).rename_axis(columns="real choices among snacks")

# %% [markdown]
# The three estimates lie well within a standard error of each other. Here the pictures confound
# very little, and the design lets us say so without trusting any network.
#
# ## Many studies on real photographs
#
# One sample cannot test a promise about many. The stored table below repeats the simulation on the
# real rooms and streets, with the default readers. It gives the price coefficient: its `mean`, the
# `coverage` of its interval, and the interval's `width` as a multiple of the oracle's.

# %% tags=["hide-input"]
stored = cl.results.stored("calibration_photographs").query("coefficient == 'price'")
stored = stored[stored["scenario"].str.contains("rooms|streets")].set_index("scenario")
stored = stored[["replications", "mean", "allowance", "coverage", "width"]]
stored.round(2).rename_axis(columns="simulated choices")

# %% [markdown]
# The streets that are shown once are the case to remember. The readers see about half of their
# quality, which is the very limit of what the default assumes. The interval has no margin left, and
# it misses more often than one time in twenty.
#
# ## Recap
#
# - What a reader misses in a picture is an omitted variable. Its bias is not in the standard error,
#   and more choices do not remove it.
# - If a variable changes between showings of a picture, its coefficient needs no reader.
# - In a catalogue, the pictures' over-dispersion measures what was missed, and an assumption about
#   selection turns that into a bound.
# - If each picture appears once, the bound is only an assumption. The summary states it.
#
# ## Exercises
#
# **1.** Give the library our own reader's features, through `embeddings=`. It wants a table with a
# row for each picture, indexed by the values of the image column. How does its estimate compare
# with the one that we made by hand?

# %% tags=["hide-cell", "nbval-ignore-output"]
embeddings = pd.DataFrame(band_colours(catalogue), catalogue.table["photo"])
own = cl.lmnl(formula, catalogue, embeddings=embeddings[~embeddings.index.duplicated()])
cl.compare({"by hand": reader, "embeddings": own})

# %% [markdown]
# **2.** Randomise the price with `markup=0`, so that no omitted variable goes with it. Is the logit
# without pictures right now? Write a function that rescales its coefficient by
# $\sqrt{1 + \sigma^2 / (\pi^2 / 6)}$, which is how much a missed variance $\sigma^2$ widens a
# Gumbel error, and compare it with the library's random effect.


# %% tags=["hide-cell", "nbval-ignore-output"]
def unshrunk(fit: cl.Fit) -> float:
    # The missed variance is measured on the shrunken scale too, so the equation is solved for it.
    return fit.params["price"] / np.sqrt(1 - missed_variance(fit) / (np.pi**2 / 6))


experiment = cl.simulate.listings(murky, "catalogue", choices, seed, markup=0)
plain, full = cl.mnl(formula, experiment), cl.lmnl(formula, experiment, **options)
answers = {"plain": plain.params["price"], "rescaled": unshrunk(plain)}
answers |= {"cl.lmnl": full.params["price"], "its allowance": full.allowance["price"]}
pd.Series(answers).round(2).to_frame(experiment.label)

# %% tags=["hide-input"]
scratch.cleanup()

# %% [markdown]
# ## References
#
# - Cinelli, C. and Hazlett, C. (2020). Making sense of sensitivity: extending omitted variable
#   bias. *Journal of the Royal Statistical Society B* 82.
# - Folke, T., Jacobsen, C., Fleming, S. and De Martino, B. (2016). Explicit representation of
#   confidence informs future value-based decisions. *Nature Human Behaviour* 1.
# - Mundlak, Y. (1978). On the pooling of time series and cross section data. *Econometrica* 46.
# - Oster, E. (2019). Unobservable selection and coefficient stability. *Journal of Business and
#   Economic Statistics* 37.
# - The rooms are from Ahmed and Moustafa (2016), and the streets from Choe et al. (2020); see
#   [the data's terms](../data/README.md).
#
# Next: [17. Random tastes](17_random_tastes.ipynb)
