"""The `choicelens` command."""

import argparse
import io
import json
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import choicelens as cl
from choicelens.errors import ChoiceError

RUN_FOLDER = Path("reports/build/notebooks")
OF_NETWORKS = ("erase", "backbone", "frozen", "allowance", "seed", "device")
Pairs = Sequence[Sequence[str]]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 1 if the input cannot be used."""
    given = vars(_parser().parse_args(map(_shielded, sys.argv[1:] if argv is None else argv)))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        given.pop("command")(**given)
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

    def command(name: str, action: Callable[..., None], summary: str) -> Callable[..., Any]:
        """Add a command that calls `action` with the options given, and return what adds those."""
        own = commands.add_parser(name, help=summary, argument_default=argparse.SUPPRESS)
        own.set_defaults(command=action)
        return own.add_argument

    run = command("run", _run, "run notebooks of the course through papermill")
    run("numbers", nargs="*", metavar="NN", help="numbers or paths (default: all)")
    run("--out", type=Path, metavar="DIR", help=f"where they go (default: {RUN_FOLDER})")

    copy = command("notebooks", _copy, "copy the course's notebooks, to read and edit")
    copy("folder", type=Path, metavar="DIR", help="notebooks already here are kept")

    sweep = command("sweep", _sweep, "run a notebook at every point of a grid")
    sweep("number", metavar="NN", help="a number or a path")
    meaning = "values of a parameter; several grids are multiplied"
    sweep("--grid", nargs="+", action="extend", required=True, metavar="NAME=V1,V2", help=meaning)
    sweep("--out", type=Path, required=True, metavar="DIR", help="points here are not rerun")
    sweep("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    meaning = "go on with the notebook and library that DIR began with, although edited since"
    sweep("--continue", dest="keep_snapshot", action="store_true", help=meaning)

    for add in (run, sweep):
        add("--jobs", type=int, metavar="N", help="runs at a time (default: by the cores)")
        add("--timeout", type=float, metavar="SECONDS", help="end a longer run, as a failure")
        pair = ("NAME", "VALUE")
        add("-p", nargs=2, type=_unshielded, action="append", metavar=pair, help="set a parameter")

    _add_fit_options(command("fit", _fit, "fit a logit to your own table, with or without images"))
    return parser


def _add_fit_options(add: Callable[..., Any]) -> None:
    add("file", type=Path, help="delimited text, xlsx, xlsm, Parquet or Stata")
    add("--formula", required=True, help="generic | chooser's | alternative-specific")
    add("--choice", required=True, help="column of 0/1, yes/no or the chosen name")
    meaning = "the column, or columns together, that identify a choice; optional in a wide table"
    add("--case", action="extend", type=_items, metavar="COL[,COL]", help=meaning)
    add("--alt", help="column of alternatives; without it the table is read as wide")
    add("--alts", help="of a wide table, as car,bus or 1=car,2=bus (default: those chosen)")
    add("--sep", help="joins a wide table's names, as in cost.bus")
    add("--available", help="column that marks the available alternatives")
    add("--person", help="column that identifies the chooser; clusters the errors")
    add("--weight", help="column of weights")
    add("--weight-kind", choices=["sampling", "frequency"])
    add("--opt-out", metavar="ALT", help="the alternative that has only a constant")
    meaning = "codes for a blank, as -1,-99 or age=999; empty if there are none"
    add("--missing", action="append", metavar="[COL=]CODES", help=meaning)
    add("--drop-incomplete", action="store_true", help="drop cases with a blank, and count them")
    add("--decimal", metavar="MARK", help="needed where 1.220 could be read two ways")
    add("--thousands", metavar="MARK", help="the separator; see --decimal")
    add("--sheet", metavar="NAME", help="of a workbook (default: the one that fits)")
    add("--base", help="the alternative whose constant is zero")
    add("--cov", choices=["classical", "robust", "cluster"], help="kind of errors")
    meaning = "column of image paths, relative to the file; repeat it for several pictures"
    add("--image", action="append", metavar="COL", help=meaning)
    add("--erase", action="store_true", help="remove what the images give away")
    add("--image-size", type=int, metavar="PX", help="for trained networks (64)")
    meaning = "a timm model, a folder of its weights, or `compact` for none (default: DINOv2-small)"
    add("--backbone", metavar="NAME", help=meaning)
    meaning = "leave a pretrained backbone as it is (the default), or fine-tune it"
    add("--frozen", action=argparse.BooleanOptionalAction, help=meaning)
    add("--allowance", type=float, metavar="X", help="times the default bound on bias (1)")
    add("--seed", type=int, help="of the folds and the networks (0)")
    add("--device", help="cpu, cuda or cuda:N (default: a GPU, if one can be used)")
    add("--json", action="store_true", dest="as_json", help="print JSON instead of a table")
    add("--out", type=Path, metavar="DIR", help="save the fit here, and with --image a report")


def _run(numbers: Sequence[str] = (), p: Pairs = (), out: Path = RUN_FOLDER, **limits: Any) -> None:
    from choicelens.batch import notebooks, parameters, run

    chosen = notebooks.find(numbers)
    given = parameters.parameters_for(chosen, p)
    for executed, seconds in run.run_all(chosen, given, out, **limits):
        print(f"{executed.stem} took {seconds:.1f} s", file=sys.stderr)
        print(executed, flush=True)


def _copy(folder: Path) -> None:
    from choicelens.batch import notebooks

    for notebook in notebooks.find([]):
        print(notebook.copy_to(folder) or f"{notebook.name} is there already, and is kept.")


def _sweep(number: str, grid: list[str], out: Path, p: Pairs = (), **options: Any) -> None:
    from choicelens.batch import notebooks, sweep

    (notebook,) = notebooks.find([number])
    sweep.sweep(notebook, grid, p, out, **options)


def _fit(formula: str, out: Path | None = None, *, as_json: bool = False, **options: Any) -> None:
    for name in ("image_size", *OF_NETWORKS):
        if name in options and "image" not in options:
            raise ChoiceError(f"--{name.replace('_', '-')} needs --image.")
    model = {name: options.pop(name) for name in ("base", "cov", *OF_NETWORKS) if name in options}
    data = _read(**options)
    if "image" not in options:
        _present(cl.mnl(formula, data, **model), out, as_json=as_json)
        return
    from choicelens.batch import report

    if out:  # a folder that cannot be used should not cost the training
        report.prepare(out)
    erase = model.pop("erase", False)
    before = after = cl.audit(formula, data, **model)
    if erase:
        _, after = cl.erase_and_audit(formula, data, before)
    _present(after.fit, out, as_json=as_json)
    if out:
        print(report.write(out, before, after), file=sys.stderr)


def _read(file: Path, alts: str = "", sep: str = ".", **options: Any) -> "cl.ChoiceData":
    for name in ("case", "image"):
        if len(options.get(name, [])) == 1:
            (options[name],) = options[name]
    if "missing" in options:
        options["missing"] = _missing(options["missing"])
    if "alt" not in options:
        return cl.ChoiceData.from_wide(file, alts=_alts(alts) if alts else None, sep=sep, **options)
    if "case" not in options or alts:
        raise ChoiceError("A long table needs --case beside --alt, and takes no --alts.")
    return cl.ChoiceData.from_long(file, **options)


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


def _missing(entries: list[str]) -> list[str] | dict[str, list[str]]:
    by_column: dict[str, list[str]] = {}
    for column, _, codes in (entry.rpartition("=") for entry in entries):
        by_column.setdefault(column.strip(), []).extend(_items(codes))
    if "" in by_column and len(by_column) > 1:
        raise ChoiceError("Give --missing either for the whole table, or column by column.")
    return by_column.get("", by_column)


def _present(fit: "cl.Fit", out: Path | None, *, as_json: bool) -> None:
    print(_as_json(fit) if as_json else fit.summary())
    if out:
        fit.save(out)


def _as_json(fit: "cl.Fit") -> str:
    names = ["params", "bse", "pvalues", "identified", "allowance", "design"]
    columns = {name: getattr(fit, name) for name in names if hasattr(fit, name)}
    document: dict[str, Any] = {}
    for name, values in (columns | dict(fit.conf_int())).items():
        # JSON has no NaN, so a withheld number is null.
        document[name] = values.astype(object).where(values.notna(), None).to_dict()
    for name in ("llf", "nobs", "cov_type"):
        document[name] = getattr(fit, name)
    for name in ("persons", "effective_size", "dropped"):
        document[name] = getattr(fit.sample, name)
    return json.dumps(document | {"base": fit.specification.base}, indent=1, default=str)
