# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 03. Forecasting a railway that does not exist
#
# Before San Francisco's BART opened, Daniel McFadden's team predicted that it would carry 6.3% of
# the commuters whom they had surveyed. It carried 6.2%. How do you forecast demand for something
# that nobody has yet been able to choose?
#
# You will try two ways: borrowing from cities that have rail, and describing the new mode by its
# cost and time. Each hangs on one assumption that the data cannot check. It runs in a few seconds.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # simulated households; "real" downloads the US travel survey and Bay Area trips
profile = "quick"  # "full" simulates five times as many households

# %%
import choicelens as cl
import numpy as np
import pandas as pd
from scipy import optimize, special

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## Borrowing from cities that have rail
#
# A blog post by Forde retells the story with the 2017 US National Household Travel Survey, in two
# steps. Fit a model of bus, car and rail on the households of cities that have rail. Then predict
# for *all* households, as if every city had it.
#
# By default we simulate such a survey, because then we know what the answer should be. The cities
# without rail are less dense, and richer households are over-sampled, as their `weight` records.


# %% tags=["hide-input"]
def simulated_survey(n: int) -> tuple[pd.DataFrame, pd.Series]:
    """Households, and the population's true shares if all of them had rail."""
    rng = np.random.default_rng(seed)
    rail_area = rng.random(n) < 0.35
    table = pd.DataFrame(
        {
            "home": rng.binomial(1, 0.7, n),
            "size": rng.integers(1, 6, n),
            "income": 1 + rng.binomial(10, 0.6, n),
            "urban": rng.binomial(1, 0.85, n),
            "density": rng.exponential(np.where(rail_area, 8, 4)).clip(max=30),
            "rail_area": rail_area.astype(int),
        }
    )
    table["weight"] = np.exp(-0.25 * table["income"])
    car = table.eval("3 + 0.8 * home + 0.1 * size + 0.15 * income - 0.6 * urban - 0.13 * density")
    rail = table.eval("-0.8 + 0.2 * home - 0.1 * size + 0.22 * income + 0.02 * density")
    utilities = np.column_stack([np.zeros(n), car, rail])
    truth = np.average(special.softmax(utilities, axis=1), axis=0, weights=table["weight"])
    utilities[~rail_area, 2] = -np.inf
    modes = np.array(["bus", "car", "rail"])
    table["mode"] = modes[(utilities + rng.gumbel(size=(n, 3))).argmax(axis=1)]
    return table, pd.Series(truth, modes)


# %%
if source == "real":
    everyone, weighted, truth = cl.datasets.nhts(), cl.datasets.nhts(weighted=True), None
else:
    survey, truth = simulated_survey(30_000 if profile == "quick" else 150_000)
    everyone = cl.ChoiceData.from_wide(survey, "mode").labelled("simulated households")
    weighted = cl.ChoiceData.from_wide(survey, "mode", weight="weight")

with_rail = everyone.query("rail_area == 1")
today = {"rail areas": with_rail.shares(), "elsewhere": everyone.query("rail_area == 0").shares()}
(100 * pd.DataFrame(today).T).round(1).rename_axis(columns=f"% today, {everyone.label}")

# %% [markdown]
# Here is the post's model. It explains the mode by home ownership, household size, income bracket,
# living in an urban area, and thousands of people a square mile. It has no constants.
#
# A forecast share is the **mean of the households' probabilities**. It is not the probability of
# the mean household, nor a count of each household's likeliest mode, which would be car for nearly
# everybody.

# %%
traits = "home + size + income + urban + density"
posted = cl.mnl(f"0 | 0 + {traits}", with_rail, base="bus")
(100 * posted.shares(everyone)).round(1).rename(f"% if all had rail, {everyone.label}")

# %% [markdown]
# Before trusting a forecast, ask the model about the present. On the very households that it was
# fitted to, does it give back the shares that we observed?

# %%
corrected = cl.mnl(f"0 | {traits}", with_rail, base="bus")
check = {"observed": with_rail.shares(), "no constants": posted.shares()}
check["with constants"] = corrected.shares()
(100 * pd.DataFrame(check).T).round(1).rename_axis(columns=f"% in rail areas, {everyone.label}")

# %% [markdown]
# Without constants it does not. A model with no constants must explain the car's great lead by
# traits alone, and bends their coefficients to do so. With constants the match is exact, and the
# fit improves far beyond chance:

# %%
cl.lr_test(posted, corrected).round(3)

# %% [markdown]
# ## Weights, a scenario, and intervals
#
# A survey is not the population. Each household's weight says how many others it stands for, and
# a forecast for the country must use the weights. Given them, the library also switches to
# *robust* standard errors, which allow for the unequal weighting.
#
# The post asks one more question. Rail goes with density, so what if the other cities grew as dense
# as the rail cities are on average? A **scenario** is the same model on changed data.

# %%
population = cl.mnl(f"0 | {traits}", weighted.query("rail_area == 1"), base="bus")
dense = with_rail.table["density"].mean()


def densified(data: cl.ChoiceData) -> cl.ChoiceData:
    return data.assign(density=lambda t: t["density"].where(t["rail_area"] == 1, dense))


models = {
    "without constants": (posted, everyone),
    "MNL with constants": (corrected, everyone),
    "with constants and weights": (population, weighted),
}
forecasts = pd.DataFrame(
    {
        "model": name,
        **(100 * fit.shares(data)),
        **(100 * fit.share_intervals(data).loc["rail", ["lower", "upper"]]).add_prefix("rail_"),
        "rail_if_denser": 100 * fit.shares(densified(data))["rail"],
    }
    for name, (fit, data) in models.items()
).set_index("model")
forecasts.round(1).rename_axis(columns=f"%, {everyone.label}")

# %% tags=["hide-input", "figure-rail_forecast"]
cl.plots.intervals(
    {name: fit.share_intervals(data).loc[["bus", "rail"]] for name, (fit, data) in models.items()},
    truth=truth,
    title="The choice of model moves the forecast by more than its interval",
    xlabel=f"share if every city had rail, with 95% interval ({everyone.label})",
)

# %% [markdown]
# Each interval holds only the sampling noise in the coefficients, and takes its model for right.
# The larger risk is outside all of them: this forecast assumes that a new line in Houston would be
# as good as the old ones in New York, since nothing in the model describes the railway itself.
#
# ## McFadden's problem
#
# McFadden had no rail city to borrow from. He described *modes* by their cost and time, measured
# how commuters trade those off among the modes that existed, and gave the model BART's timetable
# and fares.
#
# We can rehearse that and mark our own work. Take real commuters, hide one mode and all who chose
# it, and fit on the rest.

# %%
if source == "real":
    trips, hidden, attributes = cl.datasets.mtc(), "transit", "totcost + tottime"
else:
    trips, hidden, attributes = cl.datasets.commuters(), "rail", "cost + time"
before = cl.mnl(attributes, trips.without(hidden))
before

# %% [markdown]
# Now open the new mode to everybody for whom it runs.

# %%
try:
    before.shares(trips)
except cl.ChoiceError as error:
    print(error)

# %% [markdown]
# The coefficients of cost and time carry over. The constant does not: it holds comfort, safety,
# habit and all else that we did not measure, and no data from before the opening contain it. The
# best that we can do is to assume that the new mode is `like` an old one in those respects.

# %%
happened = trips.shares()[hidden]
guesses = pd.DataFrame(
    {
        f"like {alt}": before.share_intervals(trips, like={hidden: alt}).loc[hidden]
        for alt in before.specification.alts
    }
).T.assign(happened=happened)
(100 * guesses.drop(columns="se")).round(1).rename_axis(columns=f"% {hidden}, {trips.label}")


# %% tags=["hide-input", "figure-hidden_mode"]
def forecast(constant: float) -> pd.Series:
    return before.share_intervals(trips, constants={hidden: constant}).loc[hidden]


constants = {alt: before.params.get(f"asc:{alt}", 0.0) for alt in before.specification.alts}
grid = np.linspace(min(constants.values()) - 0.5, max(constants.values()) + 0.5, 30)
curve = 100 * pd.DataFrame([forecast(constant) for constant in grid])
ax = cl.plots.axes(
    "The forecast hangs on a constant that cannot be estimated",
    f"constant assumed for {hidden} ({trips.label})",
    f"forecast share of {hidden}, %",
)
ax.fill_between(grid, curve["lower"], curve["upper"], alpha=0.25, label="95% interval")
ax.plot(grid, curve["share"])
ax.axhline(100 * happened, color="black", label="what happened")
for alt, constant in constants.items():
    point = (constant, 100 * guesses.loc[f"like {alt}", "share"])
    ax.plot(*point, "o", color=cl.plots.BLUE)
    ax.annotate(f"like {alt}", point, (4, 9), textcoords="offset points", ha="right", fontsize=9)
cl.plots.legend(ax)

# %% [markdown]
# Some constant would give the right forecast, but no analogue need have it, and the spread
# between the guesses dwarfs the interval around any of them. McFadden's near-perfect figure was
# careful modelling and some luck, and an honest forecast shows this whole curve.
#
# ## What is the railway worth?
#
# A share says how many will ride, and not how much better off they are. A commuter takes the best
# of the modes on offer, and under the logit the expected utility of that best mode is the
# **logsum**, up to a constant:
#
# $$\mathrm{E}\max_j U_j = \log \sum_j e^{V_j}.$$
#
# A new mode adds a term to the sum, so it can only raise it. Dividing the rise by minus the
# coefficient of cost turns it into money. The result is the change in **consumer surplus**:
#
# $$\Delta CS = \frac{1}{-\beta_\text{cost}}
#   \Bigl(\log \sum_{j \in \text{after}} e^{V_j} - \log \sum_{j \in \text{before}} e^{V_j}\Bigr).$$
#
# We compute it by hand for one guess at the constant, and check the library's answer.

# %%
price, duration = attributes.split(" + ")
analogue = guesses["share"].sub(happened).abs().idxmin().removeprefix("like ")
utilities = sum(before.params[name] * trips.wide(name) for name in (price, duration))
utilities = (utilities + pd.Series(constants | {hidden: constants[analogue]})).fillna(-np.inf)
rise = special.logsumexp(utilities, axis=1) - special.logsumexp(
    utilities.drop(columns=hidden), axis=1
)
by_hand = rise / -before.params[price]

gains = before.surplus(trips, price, add=[hidden], like={hidden: analogue})
np.testing.assert_allclose(gains, by_hand, atol=1e-9)

# %% [markdown]
# Here is the mean gain for one trip, in the units of cost, under each guess. Once the mode exists,
# a model of all the commuters can value it too, by asking what its closure would cost them.

# %%
worth = {
    f"like {alt}": before.surplus(trips, price, add=[hidden], like={hidden: alt}, intervals="mean")
    for alt in constants
}
after = cl.mnl(attributes, trips, base=before.specification.base)
worth["measured afterwards"] = after.surplus(trips, price, add=[hidden], intervals="mean")
worth = pd.DataFrame(worth).T
worth.drop(columns="se").round(2).rename_axis(columns=f"gain from {hidden}, {trips.label}")

# %% [markdown]
# The value hangs on the unknown constant just as the share does. It is also an average over all the
# commuters, most of whom will never ride, so each rider gains several times as much.

# %% tags=["hide-input", "nbval-ignore-output"]
cl.results.record("rail_forecast", forecasts.reset_index())
cl.results.record("hidden_mode", (100 * guesses).reset_index(names="assumption"))

# %%
if default_run:
    assert np.allclose(corrected.shares(), with_rail.shares())
    assert abs(population.shares(weighted)["rail"] - truth["rail"]) < 0.01
    assert (forecasts["rail_if_denser"] > forecasts["rail"]).all()
    assert worth["estimate"].iloc[:-1].max() > 2 * worth["estimate"].iloc[:-1].min() > 0
    assert guesses["share"].min() < happened < guesses["share"].max()
    assert np.ptp(guesses["share"]) > 2 * (guesses["upper"] - guesses["lower"]).max()

# %% [markdown]
# ## Recap
#
# - A forecast share is a weighted mean of probabilities, on data changed to fit the scenario.
# - Keep the constants, and check that the model reproduces the present.
# - A new alternative inherits the generic coefficients, and its constant is an assumption.
# - The rise in the logsum, divided by minus the cost coefficient, is what it is worth in money.
# - Intervals measure sampling noise, which is seldom the largest risk.
#
# ## Exercises
#
# **1.** Which constant would have made the forecast exactly right? Compare it with the constant
# that a model of all the commuters estimates, now that the mode exists.

# %% tags=["hide-cell"]
needed = optimize.brentq(lambda constant: forecast(constant)["share"] - happened, -10, 10)
print(f"Needed {needed:.2f}; estimated afterwards {after.params[f'asc:{hidden}']:.2f}")

# %% [markdown]
# **2.** Run it backwards. If the rail cities closed their railways, where would the riders go? Use
# `remove=`.

# %% tags=["hide-cell"]
closure = {"today": corrected.shares(), "closed": corrected.shares(remove=["rail"])}
(100 * pd.DataFrame(closure).fillna(0)).round(1).rename_axis(columns=f"%, {everyone.label}")

# %% [markdown]
# ## On the real survey
#
# The stored result of this notebook with `source="real"`, in per cent. Its first row is the post's
# forecast, 2.7 / 88.5 / 8.8. Those are US households of 2017, and the figure was never set against
# BART's ridership, so it is a different exercise from McFadden's.

# %% tags=["hide-input"]
cl.results.stored("rail_forecast").drop(columns="seed").round(1) if default_run else None

# %% [markdown]
# And transit, hidden from 5,029 Bay Area workers of 1990 and forecast from its cost and time:

# %% tags=["hide-input"]
cl.results.stored("hidden_mode").drop(columns=["seed", "se"]).round(1) if default_run else None

# %% [markdown]
# ## References
#
# - Train, K. (2009). *Discrete Choice Methods with Simulation*, section 3.9, for the BART forecast,
#   and section 3.5 for consumer surplus.
# - Small, K. and Rosen, H. (1981). Applied welfare economics with discrete choice models.
#   *Econometrica* 49.
# - Forde, N. Blog post on utility, maximum likelihood and discrete choice models.
# - Data: the National Household Travel Survey (US Federal Highway Administration); the MTC work
#   trips of Koppelman and Bhat (2006); `Mode` in Y. Croissant's R package Ecdat.
#
# Next: [04. Beyond independence](04_beyond_iia.ipynb)
