"""The `choicelens` command."""

import argparse
import io
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import choicelens as cl
from choicelens.errors import ChoiceError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 1 if the input cannot be used."""
    arguments = _parser().parse_args(map(_shielded, sys.argv[1:] if argv is None else argv))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments.command(arguments)
    except (ChoiceError, OSError) as error:
        print(f"choicelens: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _shielded(argument: str) -> str:
    """argparse takes `-1,-99` or `-1e-3` for an option, unless a space comes first."""
    return re.sub(r"^(?=-\.?\d)", " ", argument)


def _unshielded(argument: str) -> str:
    return re.sub(r"^ (?=-\.?\d)", "", argument)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="choicelens", description="Discrete choice models.")
    commands = parser.add_subparsers(required=True)

    run = commands.add_parser("run", help="run notebooks of the course through papermill")
    run.set_defaults(command=_run)
    run.add_argument("notebooks", nargs="*", metavar="NN", help="numbers or paths (default: all)")
    run.add_argument(
        "--out",
        type=Path,
        default=Path("reports/build/notebooks"),
        metavar="DIR",
        help="where the executed notebooks go (default: %(default)s)",
    )

    copy = commands.add_parser("notebooks", help="copy the course's notebooks, to read and edit")
    copy.set_defaults(command=_copy)
    copy.add_argument("folder", type=Path, metavar="DIR", help="notebooks already here are kept")

    sweep = commands.add_parser("sweep", help="run a notebook at every point of a grid")
    sweep.set_defaults(command=_sweep)
    sweep.add_argument("notebook", metavar="NN", help="a number or a path")
    sweep.add_argument(
        "--grid",
        nargs="+",
        action="extend",
        required=True,
        metavar="NAME=V1,V2",
        help="values of a parameter; several grids are multiplied",
    )
    sweep.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="points already here are not rerun"
    )
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    sweep.add_argument(
        "--continue",
        dest="keep_snapshot",
        action="store_true",
        help="go on with the notebook and library that DIR began with, although edited since",
    )
    for command in (run, sweep):
        command.add_argument(
            "--jobs", type=int, metavar="N", help="runs at a time (default: by the cores)"
        )
        command.add_argument(
            "--timeout", type=float, metavar="SECONDS", help="end a longer run, as a failure"
        )
        command.add_argument(
            "-p",
            nargs=2,
            type=_unshielded,
            action="append",
            default=[],
            metavar=("NAME", "VALUE"),
            help="set a parameter",
        )

    fit = commands.add_parser("fit", help="fit a logit to your own table, with or without images")
    fit.set_defaults(command=_fit)
    fit.add_argument("file", type=Path, help="delimited text, xlsx, xlsm, Parquet or Stata")
    fit.add_argument("--formula", required=True, help="generic | chooser's | alternative-specific")
    fit.add_argument("--choice", required=True, help="column of 0/1, yes/no or the chosen name")
    fit.add_argument(
        "--case",
        action="extend",
        type=_items,
        metavar="COL[,COL]",
        help="the column, or columns together, that identify a choice; optional in a wide table",
    )
    fit.add_argument("--alt", help="column of alternatives; without it the table is read as wide")
    fit.add_argument(
        "--alts",
        help="a wide table's alternatives, as car,bus or 1=car,2=bus (default: those chosen)",
    )
    fit.add_argument("--sep", default=".", help="joins a wide table's names, as in cost.bus")
    fit.add_argument("--available", help="column that marks the available alternatives")
    fit.add_argument("--person", help="column that identifies the chooser; clusters the errors")
    fit.add_argument("--weight", help="column of weights")
    fit.add_argument("--weight-kind", choices=["sampling", "frequency"], default="sampling")
    fit.add_argument("--opt-out", metavar="ALT", help="the alternative that has only a constant")
    fit.add_argument(
        "--missing",
        action="append",
        metavar="[COL=]CODES",
        help="codes for a blank, as -1,-99 or age=999; empty if there are none",
    )
    fit.add_argument(
        "--drop-incomplete", action="store_true", help="drop cases with a blank, and count them"
    )
    fit.add_argument("--decimal", metavar="MARK", help="needed where 1.220 could be read two ways")
    fit.add_argument("--thousands", metavar="MARK", help="the separator; see --decimal")
    fit.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the one that fits)")
    fit.add_argument("--base", help="the alternative whose constant is zero")
    fit.add_argument("--cov", choices=["classical", "robust", "cluster"], help="kind of errors")
    fit.add_argument(
        "--image",
        action="append",
        metavar="COL",
        help="column of image paths, relative to the file; repeat it for several pictures",
    )
    fit.add_argument(
        "--erase", action="store_true", default=None, help="remove what the images give away"
    )
    fit.add_argument("--image-size", type=int, metavar="PX", help="for trained networks (64)")
    fit.add_argument(
        "--backbone",
        metavar="NAME",
        help="a timm model, a folder of its weights, or `compact` for none (default: DINOv2-small)",
    )
    fit.add_argument(
        "--frozen",
        action=argparse.BooleanOptionalAction,
        help="leave a pretrained backbone as it is (the default), or fine-tune it",
    )
    fit.add_argument(
        "--allowance", type=float, metavar="X", help="times the default bound on bias (1)"
    )
    fit.add_argument("--seed", type=int, help="of the folds and the networks (0)")
    fit.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU, if one can be used)")
    fit.add_argument("--json", action="store_true", help="print JSON instead of a table")
    fit.add_argument(
        "--out", type=Path, metavar="DIR", help="save the fit here, and with --image a report"
    )
    return parser


def _run(arguments: argparse.Namespace) -> None:
    from choicelens.batch import notebooks, parameters, run

    chosen = notebooks.find(arguments.notebooks)
    given = parameters.parameters_for(chosen, arguments.p)
    limits = {"jobs": arguments.jobs, "timeout": arguments.timeout}
    for executed, seconds in run.run_all(chosen, given, arguments.out, **limits):
        print(f"{executed.stem} took {seconds:.1f} s", file=sys.stderr)
        print(executed, flush=True)


def _copy(arguments: argparse.Namespace) -> None:
    from choicelens.batch import notebooks

    for notebook in notebooks.find([]):
        print(
            notebook.copy_to(arguments.folder) or f"{notebook.name} is there already, and is kept."
        )


def _sweep(arguments: argparse.Namespace) -> None:
    from choicelens.batch import notebooks, sweep

    (notebook,) = notebooks.find([arguments.notebook])
    names = ("jobs", "timeout", "scheduler", "keep_snapshot")
    options = {name: getattr(arguments, name) for name in names}
    sweep.sweep(notebook, arguments.grid, arguments.p, arguments.out, **options)


def _fit(arguments: argparse.Namespace) -> None:
    shared = ["choice", "available", "person", "weight", "weight_kind", "opt_out"]
    shared += ["drop_incomplete", "decimal", "thousands", "sheet"]
    options = {name: getattr(arguments, name) for name in shared}
    options |= {"case": _columns(arguments.case), "missing": _missing(arguments.missing)}
    if arguments.image:
        options["image"] = _columns(arguments.image)
    for_images = ("erase", "image_size", "backbone", "frozen", "allowance", "seed", "device")
    network = {name: x for name in for_images if (x := getattr(arguments, name)) is not None}
    if arguments.image is None and network:
        raise ChoiceError(f"--{next(iter(network)).replace('_', '-')} needs --image.")
    if "image_size" in network:
        options["image_size"] = network.pop("image_size")
    if arguments.alt is None:
        alts = arguments.alts and _alts(arguments.alts)
        data = cl.ChoiceData.from_wide(arguments.file, alts=alts, sep=arguments.sep, **options)
    elif arguments.case is None or arguments.alts:
        raise ChoiceError("A long table needs --case beside --alt, and takes no --alts.")
    else:
        data = cl.ChoiceData.from_long(arguments.file, alt=arguments.alt, **options)
    model = {"base": arguments.base, "cov": arguments.cov}
    if arguments.image is None:
        fit = cl.mnl(arguments.formula, data, **model)
        _print(fit, as_json=arguments.json)
        if arguments.out:
            fit.save(arguments.out)
    else:
        _fit_images(arguments, data, model | network)


def _columns(names: list[str] | None) -> str | list[str] | None:
    return names[0] if names and len(names) == 1 else names


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _alts(text: str) -> list[str] | dict[str, str]:
    pairs = [[part.strip() for part in item.split("=", 1)] for item in _items(text)]
    if all(len(pair) == 1 for pair in pairs):
        return _items(text)
    mapping = {pair[0]: pair[-1] for pair in pairs}
    if len(mapping) < len(pairs) or any(len(pair) == 1 for pair in pairs):
        raise ChoiceError("--alts must give every alternative a code of its own: 1=car,2=bus.")
    return mapping


def _missing(entries: list[str] | None) -> list[str] | dict[str, list[str]] | None:
    if entries is None:
        return None
    by_column: dict[str, list[str]] = {}
    for column, _, codes in (entry.rpartition("=") for entry in entries):
        by_column.setdefault(column.strip(), []).extend(_items(codes))
    if "" in by_column and len(by_column) > 1:
        raise ChoiceError("Give --missing either for the whole table, or column by column.")
    return by_column.get("", by_column)


def _fit_images(
    arguments: argparse.Namespace, data: "cl.ChoiceData", options: dict[str, Any]
) -> None:
    from choicelens.batch import report

    if arguments.out:  # a folder that cannot be used should not cost the training
        report.prepare(arguments.out)
    options.pop("erase", None)
    before = after = cl.audit(arguments.formula, data, **options)
    if arguments.erase:
        _, after = cl.erase_and_audit(arguments.formula, data, before)
    _print(after.fit, as_json=arguments.json)
    if arguments.out:
        after.fit.save(arguments.out)
        print(report.write(arguments.out, before, after), file=sys.stderr)


def _print(fit: "cl.Fit", *, as_json: bool) -> None:
    if as_json:
        names = ["params", "bse", "pvalues", "identified", "allowance", "design"]
        columns = {name: getattr(fit, name) for name in names if hasattr(fit, name)}
        series = {  # JSON has no NaN, so a withheld number is null
            name: {key: x if x == x else None for key, x in values.items()}
            for name, values in (columns | dict(fit.conf_int())).items()
        }
        facts = {name: getattr(fit, name) for name in ("llf", "nobs", "cov_type")}
        facts |= {
            name: getattr(fit.sample, name) for name in ("persons", "effective_size", "dropped")
        }
        print(json.dumps(series | facts | {"base": fit.specification.base}, indent=1, default=str))
    else:
        print(fit.summary())
