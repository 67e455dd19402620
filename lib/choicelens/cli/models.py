"""The options of `choicelens fit` that choose a model."""

import argparse
import re
from collections.abc import Callable
from typing import Any

import choicelens as cl
from choicelens.cli.table import items
from choicelens.errors import ChoiceError

COMMON = {"base", "cov", "fixed"}
OF_TASTES = {"seed", "panel"}
OF_NETWORKS = {"erase", "backbone", "frozen", "allowance", "device"}
# The options of each model, under the one that selects it. The first that is given counts.
MODELS = {
    "image": {"random", "seed", *OF_NETWORKS},
    "classes": {"classes", "vary", "membership", "starts", *OF_TASTES},
    "nest": {"nest", "shared"},
    "random": {"random", "correlated", "wtp", "draws", "sequence", *OF_TASTES},
    "wtp": {"wtp"},
}


def add_options(add: Callable[..., Any]) -> None:
    """Add the options of all the models."""
    add("--formula", required=True, help="generic | chooser's | alternative-specific")
    add("--base", help="the alternative whose constant is zero")
    add("--cov", choices=["classical", "robust", "cluster"], help="kind of errors")
    several = {"action": "extend", "nargs": "+"}
    add("--fixed", **several, metavar="NAME=VALUE", help="hold these parameters")
    add("--nest", **several, metavar="NAME=ALT,ALT", help="fit a nested logit with these nests")
    add("--shared", action="store_true", help="give all the nests one lambda")
    meaning = "fit a mixed logit: normal, lognormal, -lognormal, uniform or triangular"
    add("--random", **several, metavar="NAME=DISTRIBUTION", help=meaning)
    meaning = "correlate these random coefficients (default: all that can be)"
    add("--correlated", nargs="*", metavar="NAME", help=meaning)
    add("--wtp", metavar="PRICE", help="fit in willingness-to-pay space")
    add("--draws", type=int, metavar="N", help="for each person (default: as many as matter)")
    add("--sequence", choices=["sobol", "halton"], help="of the draws (sobol)")
    add("--classes", type=int, metavar="N", help="fit a latent class logit with so many")
    add("--vary", **several, metavar="NAME", help="what differs between classes (default: all)")
    add("--membership", metavar="TERMS", help="what explains the classes, as 'age + income'")
    add("--starts", type=int, metavar="N", help="searches for the classes (default: 10 or more)")
    meaning = "whether a person keeps their tastes from case to case (they do)"
    add("--panel", action=argparse.BooleanOptionalAction, help=meaning)
    add("--seed", type=int, help="of the draws, the starts, the folds and the networks (0)")
    add("--erase", action="store_true", help="remove what the images give away")
    meaning = "a timm model, a folder of its weights, or `compact` for none (default: DINOv2-small)"
    add("--backbone", metavar="NAME", help=meaning)
    meaning = "leave a pretrained backbone as it is (the default), or fine-tune it"
    add("--frozen", action=argparse.BooleanOptionalAction, help=meaning)
    add("--allowance", type=float, metavar="X", help="times the default bound on bias (1)")
    add("--device", help="cpu, cuda or cuda:N (default: a GPU, if one can be used)")


def taken_from(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the model's options from all that were given, and return them as its arguments."""
    selector = next((name for name in MODELS if name in options), None)
    accepted = COMMON | MODELS.get(selector or "", set())
    for name in sorted(options.keys() - accepted):
        if owners := [f"--{owner}" for owner, own in MODELS.items() if name in own]:
            remedy = (
                f"does not go with --{selector}" if selector else f"needs {' or '.join(owners)}"
            )
            raise ChoiceError(f"--{name} {remedy}.")
    model = {name: options.pop(name) for name in accepted if name in options}
    if "fixed" in model:
        model["fixed"] = {
            name: _number(name, x) for name, x in _pairs("fixed", model["fixed"]).items()
        }
    if "random" in model or "wtp" in model:
        model["random"] = _pairs("random", model.get("random", []))
    if "nest" in model:
        nests = [entry.partition("=") for entry in model.pop("nest")]
        model["nests"] = {name.strip(): items(members) for name, _, members in nests}
        if len(model["nests"]) < len(nests) or not all(model["nests"].values()):
            raise ChoiceError("--nest must give each nest a name of its own: public=bus,rail.")
    if "correlated" in model:
        model["correlated"] = model["correlated"] or True
    return model


def fit_classical(formula: str, data: "cl.ChoiceData", model: dict[str, Any]) -> "cl.Fit":
    """Fit the model without pictures that some arguments belong to."""
    if "classes" in model:
        return cl.latent_class(formula, data, **model)
    if "nests" in model:
        return cl.nested(formula, data, **model)
    if "random" in model:
        return cl.mixed(formula, data, **model)
    return cl.mnl(formula, data, **model)


def _pairs(option: str, entries: list[str]) -> dict[str, str]:
    """Read `NAME=VALUE` entries, which commas may join. A name may hold `=` and commas itself."""
    text, pair = ",".join(entries), r"(.+?)(?<![=!<>])=\s*([\w.+-]+)\s*(?:,|$)"
    pairs = [(name.strip(), value) for name, value in re.findall(pair, text)]
    if re.sub(pair, "", text) or len(dict(pairs)) < len(pairs):
        raise ChoiceError(
            f"--{option} takes NAME=VALUE, once for each name, and was given `{text}`."
        )
    return dict(pairs)


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ChoiceError(f"`{name}` must be fixed at a number, and not at `{text}`.") from None
