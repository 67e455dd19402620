# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 17. Random tastes
#
# So far every chooser has had the same coefficients. What goes wrong if people differ, and how can
# we measure differences that we never observe?
#
# You will build the **mixed logit** and its simulated likelihood by hand, find out how many random
# draws are enough, and see it predict a pattern of substitution that the multinomial logit (MNL)
# forbids. It runs in about a minute.

# %% tags=["parameters"]
seed = 0
source = "builtin"  # "real" adds the Moral Machine and the book covers, which it downloads
profile = "quick"  # "full" simulates five times as many people, and uses all the real dilemmas

# %%
import choicelens as cl
import numpy as np
import pandas as pd
from scipy import optimize, special, stats

default_run = (seed, source, profile) == (0, "builtin", "quick")

# %% [markdown]
# ## One coefficient for everybody
#
# Each of these simulated commuters chooses eight times among three routes. Repeated choices by the
# same people are called a **panel**. Everybody has the same dislike of price, but each person has
# their own taste for time and for comfort, drawn once from a normal distribution.

# %%
persons, formula = 500 if profile == "quick" else 2500, "price + time + comfort | 0"
commuters = cl.simulate.tastes(persons, seed)
plain = cl.mnl(formula, commuters)
cl.against_truth({"MNL": plain}, commuters.truth[plain.params.index]).round(2)

# %% [markdown]
# The MNL's coefficients are too close to zero, even that of price, which is the same for everybody.
# The differences in taste have joined the error term. A logit measures utility in units of its
# error, so a larger error shrinks every coefficient.
#
# ## The mixed logit
#
# Give person $n$ their own coefficients, $\beta_n = \mu + \sigma z_n$, where $z_n$ is standard
# normal and the product is taken coefficient by coefficient. If we knew $\beta_n$, their choices
# would be independent logit choices, and the probability of the whole sequence would be a product
# over their cases $t$:
#
# $$L_n(\beta) = \prod_t \frac{e^{\beta \cdot x_{nt,\text{chosen}}}}
#   {\sum_j e^{\beta \cdot x_{ntj}}}.$$
#
# We do not know $\beta_n$, so we average over all the values that it could have:
#
# $$P_n = \int L_n(\mu + \sigma z)\,\phi(z)\,dz
#   \;\approx\; \frac{1}{R} \sum_{r=1}^{R} L_n(\mu + \sigma z_{nr}).$$
#
# The integral has no closed form, so we replace it by a mean over $R$ **draws** $z_{nr}$. The sum
# of $\log P_n$ over people is the **simulated log-likelihood**. The order matters: we multiply a
# person's probabilities first and average afterwards, because one person has one $\beta_n$.
#
# The draws need not be random. **Halton** points fill the unit square more evenly than random ones,
# and the inverse of the normal distribution function turns them into normals. By custom, the first
# hundred are skipped, and each person gets the next $R$.

# %%
x = np.stack([commuters.wide(name) for name in ("price", "time", "comfort")], axis=-1)
x = x - x[np.arange(len(x)), commuters.choices][:, None]  # so the chosen route's utility is zero
x = x.reshape(persons, 8, 3, 3)  # persons, cases, routes, variables

draws = 50
points = stats.qmc.Halton(2, scramble=False).random(100 + persons * draws)[100:]
z = special.ndtri(points).reshape(persons, draws, 2)


# %%
def coefficients(theta: np.ndarray) -> np.ndarray:
    """(persons, draws, variables), from three means and the spreads of time and comfort."""
    return theta[:3] + np.insert(theta[3:] * z, 0, 0, axis=2)


def log_sequence_probabilities(theta: np.ndarray) -> np.ndarray:
    """(persons, draws): the logarithm of L, for each person and draw."""
    utilities = x @ coefficients(theta).mT[:, None]
    return -np.log(np.exp(utilities).sum(axis=2)).sum(axis=1)


def simulated_llf(theta: np.ndarray) -> float:
    return (special.logsumexp(log_sequence_probabilities(theta), axis=1) - np.log(draws)).sum()


# %% [markdown]
# The draws are made once, outside the function. If they changed at every call, the optimiser would
# chase noise. We start from the MNL's estimates, with small positive spreads, and then ask the
# library for the same model with the same draws.

# %%
start = np.append(plain.params, [0.5, 0.5])
by_hand = optimize.minimize(lambda theta: -simulated_llf(theta), start, tol=1e-2).x

random = {"time": "normal", "comfort": "normal"}
same_draws = cl.mixed(formula, commuters, random, draws=draws, sequence="halton")
np.testing.assert_allclose(by_hand, same_draws.params, atol=1e-3)
columns = {"truth": commuters.truth, "by hand": by_hand, "cl.mixed": same_draws.params}
pd.DataFrame(columns).round(2).rename_axis(columns=commuters.label)

# %% [markdown]
# The two agree. The means are back at their true size, and `sd:time` and `sd:comfort` measure how
# much people differ.
#
# ## How many draws are enough?
#
# The mean over draws is an unbiased estimate of $P_n$, but we take its logarithm, and the logarithm
# is concave. If the estimate has the relative error $e_n$, then
#
# $$\mathrm{E}\,\log P_n^{\text{simulated}} \approx \log P_n - \frac{1}{2}\,\mathrm{Var}(e_n).$$
#
# So too few draws make the log-likelihood too *low*, and they bias the estimates as well. The error
# is largest in long panels. Few of the population's tastes explain a dozen choices well, so most of
# a person's draws contribute almost nothing to their mean.
#
# The remedy is **importance sampling**: draw from a density $q_n$ that lies where person $n$'s
# tastes probably are, and correct for that with a weight,
#
# $$P_n \approx \frac{1}{R} \sum_r L_n(\mu + \sigma z_{nr})\,\frac{\phi(z_{nr})}{q_n(z_{nr})}.$$
#
# The library does this by default, with Sobol points, which are relatives of Halton's. Here are
# both methods on real data: 235 Dutch travellers, who each chose between two train tickets about
# twelve times.

# %%
tickets, fares = cl.datasets.rail_tickets(), "price + time + change + comfort | 0"
tastes = {"price": "-lognormal", "time": "normal", "change": "normal", "comfort": "normal"}
best = cl.mixed(fares, tickets, tastes, seed=seed)
methods = {"Halton": "halton", "Sobol, with importance sampling": "sobol"}
counts = [16, 32, 64, 128, 256, 512]
llfs = pd.DataFrame(
    {
        name: [
            cl.mixed(fares, tickets, tastes, draws=n, sequence=kind, seed=seed).llf for n in counts
        ]
        for name, kind in methods.items()
    },
    index=counts,
)

# %% tags=["hide-input"]
ax = cl.plots.axes(
    "Importance sampling needs far fewer draws",
    f"draws for each person ({tickets.label})",
    "simulated log-likelihood",
)
for name, marker in zip(llfs, "os", strict=True):
    ax.plot(llfs[name], marker=marker, label=name)
ax.axhline(best.llf, color="black", label=f"the default, which took {best.draws:,}")
ax.set_xscale("log", base=2)
ax.set_xticks(counts, map(str, counts))
cl.plots.legend(ax)

# %% [markdown]
# With the customary hundred or so Halton draws, the log-likelihood is too low by far more than it
# takes to change the result of a test. You need not draw this curve for every model. The
# library compares the two halves of each person's draws to measure the **simulation error**, and
# takes more draws until that error is under a tenth of every standard error. The summary
# reports it.

# %% tags=["nbval-ignore-output"]
best

# %% [markdown]
# A price coefficient should be negative for everybody, so we made it minus a **lognormal**,
# $-e^{\mu + \sigma z}$. Its two rows above are $\mu$ and $\sigma$. The table `tastes` gives the
# coefficients themselves.

# %% tags=["nbval-ignore-output"]
best.tastes.round(1).rename_axis(columns=tickets.label)

# %% [markdown]
# The mean of the price coefficient lies well beyond its median, because a few people care about
# little else. A normal distribution always reaches both signs, so the column `positive` says that
# some travellers like a longer journey. That may be the distribution speaking and not the data.
#
# ## Substitution that IIA forbids
#
# Notebook 04 showed that in the MNL, the people who leave one alternative go to the others in
# proportion to their shares. In the mixed logit that holds for each person, but not for the
# population. Those who took a comfortable route are mostly people who value comfort, and so they
# move to another comfortable route. Here are three routes of about equal utility on average.

# %%
routes = ["first class", "express lounge", "bare"]
market = pd.DataFrame({"case": 1, "route": routes, "price": [3, 3, 2], "time": 2})
market["comfort"] = [2, 2, 0]
mixed = cl.mixed(formula, commuters, random, seed=seed)


def true_shares(offered: pd.DataFrame) -> pd.Series:
    comfort = stats.norm.ppf(
        np.linspace(0.0005, 0.9995, 1000), *commuters.truth.filter(like="comfort")
    )
    utilities = -offered["price"].to_numpy() + np.outer(comfort, offered["comfort"])
    return pd.Series(special.softmax(utilities, axis=1).mean(axis=0), offered["route"])


def diversion(before: pd.Series, after: pd.Series) -> pd.Series:
    """Of those who took the route that has closed, the share that moves to each other route."""
    gains = (after - before).dropna()
    return gains / gains.sum()


# %%
closed = market.iloc[1:]
diverted = {"truth": diversion(true_shares(market), true_shares(closed))}
for name, fit in {"MNL": plain, "mixed logit": mixed}.items():
    diverted[name] = diversion(fit.shares(market), fit.shares(closed))
diverted = pd.DataFrame(diverted)

# %% tags=["hide-input"]
cl.plots.bars(
    100 * diverted,
    [cl.plots.GREY, cl.plots.BLUE, cl.plots.GREEN],
    title="When first class closes, its riders go to the other comfortable route",
    xlabel=f"% of its riders who move to each route ({commuters.label})",
)

# %% [markdown]
# The MNL splits the riders about evenly. The mixed logit sends most of them to the similar route,
# as the truth does. Nobody told it about nests: any variable with a random coefficient makes the
# alternatives that share it closer rivals.
#
# ## What one person is like
#
# Bayes' rule turns the population's distribution into one for each person. Each draw gets a weight
# in proportion to how well it explains that person's choices:
#
# $$\mathrm{E}[\beta_n \mid \text{choices}] \approx
#   \frac{\sum_r \beta_{nr} L_n(\beta_{nr})}{\sum_r L_n(\beta_{nr})}.$$

# %%
weights = special.softmax(log_sequence_probabilities(by_hand), axis=1)
own_comfort = (weights * coefficients(by_hand)[..., 2]).sum(axis=1)
np.testing.assert_allclose(own_comfort, same_draws.individual()["comfort"], atol=5e-3)

# %% tags=["hide-input"]
true_comfort = commuters.table.groupby("person")["true_comfort"].first()
ax = cl.plots.axes(
    "Eight choices reveal only a part of a person's taste",
    f"true taste for comfort ({commuters.label})",
    "mean given their choices",
)
ax.scatter(true_comfort, own_comfort, s=10, alpha=0.5, label="a person")
ax.axline((0, 0), slope=1, color="black", label="perfect knowledge")
cl.plots.legend(ax)

# %% [markdown]
# The cloud is flatter than the line, because a person about whom we know little is assumed to be
# near the average. So the spread of these means understates how much people differ. Use `sd:` for
# that.
#
# ## How much do people differ in the Moral Machine?
#
# This section and the next compute only with `source="real"`. Otherwise they show stored results.
#
# We keep a coefficient for each character, and let people differ in five ways: in their preference
# for sparing those whom a swerve would hit, for the law, for the larger group, for children, and
# for pets. The last three are sums of characters, so their means are already in the model. We fix
# those at zero, and estimate only their spreads.

# %% tags=["nbval-ignore-output"]
if source == "real":
    groups = {"lives": cl.datasets.CHARACTERS[:-2], "children": ["Boy", "Girl", "Stroller"]}
    groups["pets"] = ["Dog", "Cat"]
    dilemmas = cl.datasets.dilemmas(source, profile, seed)
    dilemmas = dilemmas.assign(
        **{x: dilemmas.table[some].sum(axis=1) for x, some in groups.items()}
    )
    morals = cl.mixed(
        " + ".join([*cl.datasets.VARIABLES, *groups]),
        dilemmas,
        dict.fromkeys(["asc", "CrossingSignal", *groups], "normal"),
        fixed=dict.fromkeys(groups, 0),
        seed=seed,
    )
    names = {name: groups.get(name, [name]) for name in morals.random}
    spreads = morals.conf_int().assign(spread=morals.params).loc["sd:" + pd.Index(names)]
    spreads = spreads.set_axis(list(names))[["spread", "lower", "upper"]]
    spreads.insert(0, "mean", [morals.params[some].mean() for some in names.values()])
    cl.results.record("moral_tastes", spreads.rename_axis("taste").reset_index())
else:
    spreads = cl.results.stored("moral_tastes").drop(columns="seed").set_index("taste")
spreads.round(2).rename_axis(columns="Moral Machine, US sample")

# %% [markdown]
# The `mean` of a group is that of its characters' coefficients, and `lower` and `upper` bound the
# spread. Compare each spread with its mean. Where the spread is as large, at least one person in
# six has a taste of the opposite sign, and the average coefficient describes a divided public.
# These people answered two dilemmas each on average, so a spread may also stand in for a utility
# that is not linear in the counts.
#
# ## Which books compete?
#
# Compiani, Morozov and Seiler asked 9,265 people to choose one of ten e-books, at random prices and
# in a random order. Their covers may tell us which of the books people see as alike. We
# describe each cover by the first three principal components of a pretrained network's features.
# The books' constants absorb any average taste for those, so again we fix the means at zero, and
# ask only whether people differ in them. They may also differ in how far down the list they look.


# %% tags=["hide-input"]
def cover_components(files: pd.Series, count: int) -> pd.DataFrame:
    """The leading principal components of some pictures' DINOv2 features, with unit variance."""
    import timm
    import torch
    from PIL import Image

    network = timm.create_model(
        "vit_small_patch14_dinov2.lvd142m", True, num_classes=0, img_size=224
    )
    settings = timm.data.resolve_model_data_config(network) | {"input_size": (3, 224, 224)}
    prepare = timm.data.create_transform(**settings | {"crop_mode": "squash"})
    with torch.no_grad():
        features = network.eval()(
            torch.stack([prepare(Image.open(x).convert("RGB")) for x in files])
        )
    components = np.linalg.svd(features - features.mean(dim=0), full_matrices=False).U[:, :count]
    return pd.DataFrame(components / components.std(axis=0), files.index).add_prefix("cover")


def kept_in_genre(fit: cl.Fit, genres: pd.Series) -> float:
    """The mean share of a withdrawn book's readers who stay in its genre."""
    before = fit.shares()
    moves = {book: diversion(before, fit.shares(remove=[book])) for book in genres.index}
    return np.mean([move[genres[move.index] == genres[book]].sum() for book, move in moves.items()])


# %% tags=["nbval-ignore-output"]
if source == "real":
    books = cl.datasets.books()
    facts = books.table.groupby("title")[["cover", "genre"]].first()
    covers = cover_components(facts["cover"], 3)
    books = books.assign(**{x: books.table["title"].map(covers[x]) for x in covers})
    fits = {"MNL": cl.mnl("price + position", books)}
    differing = {"covers": [*covers], "position": ["position"], "both": ["position", *covers]}
    for name, some in differing.items():
        fits[f"random tastes for {name}"] = cl.mixed(
            " + ".join(["price", "position", *covers]),
            books,
            dict.fromkeys(some, "normal"),
            fixed=dict.fromkeys(covers, 0),
            seed=seed,
        )
    rows = [(name, x.llf, x.aic, kept_in_genre(x, facts["genre"])) for name, x in fits.items()]
    rivalry = pd.DataFrame(rows, columns=["model", "llf", "aic", "kept_in_genre"])
    cl.results.record("book_covers", rivalry)
else:
    rivalry = cl.results.stored("book_covers").drop(columns="seed")
rivalry.set_index("model").round(2).rename_axis(columns="Compiani et al.'s books")

# %% [markdown]
# The last column withdraws each book in turn, and gives the mean share of its readers who take
# another book of the same genre. No model was told the genres. The MNL can only hand the
# readers out by market share, and random tastes for the covers keep more of them in the genre.
#
# The evidence is weak, though. The covers raise the log-likelihood by only a few points, while
# differences in the effect of position raise it by over a hundred. With one choice a person, tastes
# show only in how the choices respond to price and position. The authors' mixed logits on the
# covers reach −20,481.2 to −20,475.8, which is higher than ours. They use other networks' features,
# and by default their package keeps the best of many starts with only 100 draws. With so few, the
# simulation error of our own model is several points, which may account for a part of the gap.

# %% tags=["hide-input"]
if default_run:
    assert plain.conf_int().loc["price", "lower"] > commuters.truth["price"]
    assert ((mixed.params - commuters.truth).abs() < 3 * mixed.bse).all()
    shortfalls = (best.llf - llfs).abs()
    assert shortfalls.loc[128, "Halton"] > 2 > shortfalls.iloc[3:, 1].max()
    errors = diverted.sub(diverted["truth"], axis=0).abs().max()
    assert errors["mixed logit"] < 0.04 and errors["MNL"] > 0.1
    assert own_comfort.std() < 0.85 * true_comfort.std()
    assert rivalry["kept_in_genre"].diff().iloc[[1, 3]].min() > 0.02

# %% [markdown]
# ## Recap
#
# - Ignored differences in taste shrink the coefficients, and impose IIA on the whole population.
# - The mixed logit averages the probability of each person's sequence of choices over draws.
# - Too few draws bias it. Measure the simulation error, and compare it with the standard errors.
# - Alternatives that share a variable with a random coefficient are closer rivals.
# - `cl.lmnl(..., random=...)` combines this model with the controls for pictures of notebook 16.
#
# ## Exercises
#
# **1.** Write the simulated log-likelihood that ignores the panel, by averaging over the draws for
# each case before multiplying. How much lower is it at the estimates that we found?


# %% tags=["hide-cell"]
def llf_case_by_case(theta: np.ndarray) -> float:
    p = 1 / np.exp(x @ coefficients(theta).mT[:, None]).sum(axis=2)
    return np.log(p.mean(axis=2)).sum()


print(f"Lower by {simulated_llf(by_hand) - llf_case_by_case(by_hand):.0f} ({commuters.label})")

# %% [markdown]
# **2.** What would the Dutch travellers pay to save an hour? Compare the MNL's answer with the mean
# from `best.wtp`, and with the mean of the same model in willingness-to-pay space, where the values
# in money are themselves normal. Which answer depends on the people who hardly care about price?

# %% tags=["hide-cell", "nbval-ignore-output"]
models = {"MNL": cl.mnl(fares, tickets), "mixed logit": best}
models["in money"] = cl.mixed(fares, tickets, tastes, wtp="price", draws=512, seed=seed)
values = pd.DataFrame({name: fit.wtp("price").loc["time"] for name, fit in models.items()})
print("The mixed logit's mean divides by price coefficients near zero, and so it is the largest.")
values.T.round(1).rename_axis(columns="guilders for an hour more")

# %% [markdown]
# ## References
#
# - Train, K. (2009). *Discrete Choice Methods with Simulation*, chapters 6 and 9 to 11.
# - McFadden, D. and Train, K. (2000). Mixed MNL models for discrete response. *Journal of Applied
#   Econometrics* 15.
# - Compiani, G., Morozov, I. and Seiler, S. (2023). *Demand estimation with text and image data.*
# - Awad, E. et al. (2018). The Moral Machine experiment. *Nature* 563.
#
# Next: [18. Latent classes](18_latent_classes.ipynb)
