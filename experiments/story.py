"""Draw the README's picture from the stored ratios of notebook 08."""

import choicelens as cl
import matplotlib.pyplot as plt
from provenance import REPORTS, note

LISTED = [name for name in cl.datasets.VARIABLES if name != "Man"]
HALVES = [  # what is hidden, the stored model, and the two titles
    ([], "joint L-MNL(X', I)", "The picture repeats the table,", "and the coefficients go wrong."),
    (LISTED, "orthogonal L-MNL(X', inpainted)", "Erase what it repeats,", "and they come back."),
]

ratios = cl.results.stored("table1_ratios").query("seed == 0 and variable != 'Man'")
data = cl.datasets.moral_machine()
crowded = data.take([(data.wide("Man").sum(axis=1).eq(2) & data.wide("Dog").any(axis=1)).argmax()])
cl.plots.theme()
figure, axes = plt.subplots(2, 2, figsize=(8, 5), width_ratios=[1.5, 1], layout="constrained")
for (scene, plot), (hidden, model, *titles) in zip(axes, HALVES, strict=True):
    scene.imshow(cl.scenes.render(crowded, hidden, width=640).images.pixels([0])[0, 0])
    scene.set(title=titles[0], xticks=[], yticks=[])
    plot.axline((0, 0), slope=1, color="black", linewidth=0.8)
    plot.scatter(ratios["MNL(X)"], ratios[model], color=cl.plots.colour(model), s=22, zorder=3)
    plot.set(title=titles[1], xlim=(0, 1.1), ylim=(-0.4, 1.3), ylabel=model.split(" L-")[0])
plot.set(xlabel="from the full table")
caption = "Each dot is a coefficient over Girl's (Moral Machine, US sample)"
figure.supxlabel(caption, fontsize=9)
figure.savefig(REPORTS / "story.png", dpi=110)
note("story.png", notebook="08_lmnl_bias", source="real", profile="full", seeds=[0])
