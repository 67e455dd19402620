"""The errors that choicelens raises on purpose, and the phrases that their messages share."""

import difflib
from collections.abc import Iterable


class ChoiceError(ValueError):
    """The input cannot be used. The message says what is wrong, where, and what to do.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.mnl("cots", cl.datasets.travel_mode())
    Traceback (most recent call last):
    choicelens.errors.ChoiceError: ...Did you mean `cost`?
    """


class IdentificationError(ChoiceError):
    """The data cannot tell the value of a coefficient.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.mnl("cost + income", cl.datasets.travel_mode())
    Traceback (most recent call last):
    choicelens.errors.IdentificationError: `income` is the same for every alternative ...
    """


class ConvergenceError(ChoiceError):
    """An optimiser did not reach an optimum, so there is no result.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.mnl("cost + wait", cl.datasets.travel_mode(), max_iterations=2)
    Traceback (most recent call last):
    choicelens.errors.ConvergenceError: The likelihood did not converge in 2 iterations...
    """


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [f"`{name}`" for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def bracketed(labels: Iterable[str]) -> str:
    """Where data come from, to follow a title, so that a simulation is never taken for real."""
    joined = "; ".join(filter(None, dict.fromkeys(labels)))
    return f" ({joined})" if joined else ""


def unknown(kind: str, name: object, known: Iterable[object]) -> ChoiceError:
    """The error for a name that is not among the known ones, with the nearest suggested."""
    options = [str(option) for option in known]
    nearest = difflib.get_close_matches(str(name), options, n=1)
    hint = f"Did you mean `{nearest[0]}`?" if nearest else f"Choose from {listing(options)}."
    return ChoiceError(f"There is no {kind} `{name}`. {hint if options else ''}".rstrip())


def require_one_of(kind: str, name: object, known: Iterable[object]) -> None:
    """Refuse an option that is not among the known ones."""
    options = list(known)
    if name not in options:
        raise unknown(kind, name, options)
