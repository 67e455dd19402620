"""The `choicelens` command."""

import argparse
import io
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from choicelens.cli import fit
from choicelens.errors import ChoiceError

RUN_FOLDER = Path("reports/build/notebooks")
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

    fit.add_options(
        command("fit", fit.fit, "fit a model to your own table, with or without images")
    )
    return parser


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
