"""Fill the tables and numbers of reports/README.md and docs/benchmarks.md from reports/*.csv.

The prose is edited in those pages. This script replaces only what stands between `<!-- NAME -->`
and `<!-- end -->`. A mark within a sentence may not begin a line, where Markdown would take it for
the start of a block.
"""

import re
from collections.abc import Sequence

import choicelens as cl
import pandas as pd
from provenance import REPORTS

PAGES = [REPORTS / "README.md", REPORTS.parent / "docs/benchmarks.md"]
MARK = re.compile(r"<!-- (\w+) -->((?:(?!<!--).)*)<!-- end -->", re.DOTALL)

stored = cl.results.stored


def markdown(table: pd.DataFrame) -> str:
    cells = table.astype(object).fillna("–").map(str).to_numpy().tolist()
    rows = [
        [str(name).replace("_", " ") for name in table.columns],
        ["---"] * table.shape[1],
        *cells,
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def spread(name: str, by: str = "model", data: str | None = None, **digits: int) -> str:
    runs = stored(name) if data is None else stored(name).query("data == @data")
    return markdown(cl.results.median_and_range(runs, by, digits).reset_index())


def compared(table: pd.DataFrame, by: str, across: str, measure: str, digits: int) -> str:
    """One measure's median and range, with a column for each value of `across`."""
    columns = {
        name: cl.results.median_and_range(runs, by, {measure: digits})[measure]
        for name, runs in table.groupby(across, sort=False)
    }
    return markdown(pd.DataFrame(columns).reset_index())


def pass_minutes() -> float:
    """The time of the last split's points of Figure 4, on two cores."""
    points = stored("figure4").drop_duplicates(["mask_scale", "mask_kind", "seed"])
    return points.groupby("seed")["seconds"].sum().iloc[-1] / 60 / 2


def masking() -> str:
    runs = stored("figure4").sort_values("mask_scale", kind="stable")
    runs = runs.assign(line=runs["model"] + ", " + runs["mask_kind"])
    return compared(runs.query("model != 'joint, refitted'"), "mask_scale", "line", "E_beta", 2)


def houses() -> str:
    runs = stored("houses").groupby(["coefficient", "model"])
    table = runs.agg(
        truth=("truth", "first"),
        given=("estimate", "count"),
        mean=("estimate", "mean"),
        its_error=("estimate", "sem"),
        covered=("covered", "mean"),
    )
    return markdown(table.astype({"covered": float}).round(3).reset_index())


def calibrated(scenarios: str) -> str:
    table = stored("calibration_photographs")
    return markdown(table[table["scenario"].str.contains(scenarios)].round(3))


def backbones() -> str:
    resnet = stored("paper_profile").assign(network="ResNet18")
    compact = stored("table1").query("seed == 0").assign(network="compact")
    both = pd.concat([resnet, compact[compact["model"].isin(resnet["model"])]])
    both["paper_E_beta"] = both.groupby("model")["paper_E_beta"].transform("last")
    columns = ["model", "network", "E_beta", "E_beta_refit", "paper_E_beta", "accuracy", "loss"]
    both = both.sort_values("model", kind="stable")[[*columns, "training_loss"]]
    return markdown(both.round(3))


def interfaces() -> str:
    """One table, with a heading row for each kind of input."""
    course = stored("course_speed").assign(inputs="the course, `quick` and `full`")
    rows = []
    for inputs, group in pd.concat([course, stored("interface_speed")]).groupby(
        "inputs", sort=False
    ):
        rows.append([f"**{inputs}**", "", "", ""])
        for call, small, large in group[["call", "small", "large"]].itertuples(index=False):
            larger = [f"{large:.3g}", f"{large / small:.1f}×"] if pd.notna(large) else ["", ""]
            rows.append([call, f"{small:.3g}", *larger])
    return markdown(pd.DataFrame(rows, columns=["input and call", "small", "large", "growth"]))


def logit_speed() -> str:
    runs = stored("logit_speed")
    ours = runs["package"] == "choicelens"
    cells = (
        runs["times_ours"].map("{:,.1f}×".format).where(runs["seconds"].notna(), runs["outcome"])
    )
    cells[ours] = [f"{run.seconds:.3g} s, {run.peak_gb:.1f} GB" for run in runs[ours].itertuples()]
    table = runs.assign(cell=cells).pivot(
        index=["model", "cases"], columns="package", values="cell"
    )
    return markdown(table[runs["package"].unique()].reset_index())


def mixed_speed() -> str:
    runs = stored("mixed_speed")
    table = runs[["data", "cases", "draws"]].assign(
        seconds=runs["seconds"].map("{:.3g}".format),
        GB=runs["peak_gb"].round(2),
        xlogit=runs["times_ours"].map("{:.1f}×".format, na_action="ignore"),
        its_GB=runs["xlogit_peak_gb"].round(2),
        llf_over_xlogit=(runs["llf"] - runs["xlogit_llf"]).round(2) + 0.0,
    )
    return markdown(table)


def class_speed() -> str:
    runs, problem = stored("class_speed"), ["data", "cases", "classes"]
    gaps = (runs["llf"] - runs.groupby(problem)["llf"].transform("first")).round(1) + 0.0
    cells = runs["times_ours"].map("{:,.0f}×".format) + gaps.map(", {:+.1f}".format)
    cells = cells.where(runs["seconds"].notna(), runs.get("outcome"))
    cells = cells.mask(runs["package"] == "choicelens", runs["seconds"].map("{:.3g} s".format))
    table = runs.assign(cell=cells).pivot(index=problem, columns="package", values="cell")
    return markdown(table.reset_index())


def plain(name: str, digits: int | None = None, without: Sequence[str] = ()) -> str:
    """A stored table as it is, or rounded."""
    table = stored(name).drop(columns=list(without))
    return markdown(table if digits is None else table.round(digits))


def tables() -> dict[str, str]:
    """Each table, by the name in its mark."""
    shape = {"monotone": 3, "roughness": 1, "individuality": 2}
    utility = {"loss": 4, "monotone": 3, "worst": 3}
    splits = dict.fromkeys(["by row", "by person", "gain by person"], 1)
    return {
        "coefficients": spread("table1", E_beta=3, E_beta_refit=3, paper_E_beta=2, withheld=0),
        "held_out": spread("table1", accuracy=3, paper_accuracy=3, loss=4, loss_over_MNL=4),
        "backbones": backbones(),
        "architectures": spread(
            "table2", E_beta=3, paper_E_beta=2, accuracy=3, paper_accuracy=3, loss=3, paper_loss=3
        ),
        "masking": masking(),
        "congruence": compared(stored("figure5"), "congruence", "model", "E_beta", 2),
        "learned_masks": spread("learned_masks", E_beta=3, accuracy=3, loss=4),
        "overlap": spread("overlap", "heat", redundant=3, men=3, all=3),
        "prediction": spread("table3", accuracy=3, paper_accuracy=2, loss=4),
        "detection": spread("detection", exact=4, paper=2),
        "swissmetro": spread("swissmetro", **splits),
        "rail_forecast": plain("rail_forecast", 1, without=["seed"]),
        "hidden_mode": plain("hidden_mode", 1, without=["seed", "se"]),
        "calibration": plain("calibration", 3),
        "calibration_images": plain("calibration_images", 3),
        "calibration_photographs": calibrated("rooms|streets"),
        "calibration_simulated": calibrated("idle|houses"),
        "calibration_tastes": plain("calibration_tastes", 3),
        "moral_tastes": plain("moral_tastes", 2, without=["seed"]),
        "book_covers": plain("book_covers", 2, without=["seed"]),
        "class_numbers": plain("class_numbers", 2, without=["seed"]),
        "snacks": plain("snacks", 3, without=["seed"]),
        "houses": houses(),
        "monotone_adult": spread("monotone", data="Adult", AUC=4, **shape, seconds=0),
        "monotone_function": spread("monotone", data="simulated function", error=3, **shape),
        "monotone_tickets": spread("monotone", data="Dutch train tickets", AUC=3, **shape),
        "utilities_tickets": spread("monotone_utilities", data="Dutch train tickets", **utility),
        "utilities_swissmetro": spread("monotone_utilities", data="Swissmetro", **utility),
        "logit_speed": logit_speed(),
        "mixed_speed": mixed_speed(),
        "class_speed": class_speed(),
        "image_speed": plain("image_speed"),
        "photo_speed": plain("photo_speed", 3),
        "training_speed": plain("training_speed"),
        "lattice_peer": plain("lattice_peer"),
        "catalogue_speed": plain("catalogue_speed"),
        "archive_speed": plain("archive_speed"),
        "interface_speed": interfaces(),
    }


def numbers() -> dict[str, str]:
    """Each number that a sentence quotes, by the name in its mark."""
    return {
        "paper_width": str(stored("paper_profile")["width"].max()),
        "sweep_minutes": f"{pass_minutes():.0f}",
        "erasing_minutes": f"{stored('learned_masks')['minutes'].median():.1f}",
        "likeness": f"{stored('houses')['likeness'].min():.2f}",
    }


def filled(page: str, contents: dict[str, str]) -> str:
    """A page with each of its marks filled afresh."""
    return MARK.sub(lambda mark: f"<!-- {mark[1]} -->{contents[mark[1]]}<!-- end -->", page)


def main() -> None:
    contents = numbers() | {name: f"\n{table}\n" for name, table in tables().items()}
    for path in PAGES:
        path.write_text(filled(path.read_text("utf-8"), contents), "utf-8", newline="\n")


if __name__ == "__main__":
    main()
