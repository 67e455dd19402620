"""HybridFit: the result of `cl.lmnl`."""

from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import bdtrc

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.design import centred
from choicelens.errors import ChoiceError, IdentificationError, listing
from choicelens.hybrid.inputs import Inputs
from choicelens.hybrid.network import Network
from choicelens.hybrid.problem import Problem
from choicelens.hybrid.recipes import Recipe
from choicelens.logit.fit import Fit, NewData, Predictor, fit_fields
from choicelens.logit.likelihood import log_probabilities
from choicelens.logit.scenario import Scenario, nudged
from choicelens.training import choose_device

# Like data have an unusual residual x - m in one case in a hundred. Data are refused if they have
# so many that, even at five times that rate, it would happen once in a million.
UNUSUAL_RATE, UNUSUAL_ODDS = 0.05, 1e-6
LEARNED_SOMETHING_ABOVE = 0.02  # R² of some variable


class Member(NamedTuple):
    """A trained network, with the weights of its outputs in the utility and in the guess at x."""

    network: Network
    mix: np.ndarray
    to_x: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HybridFit(Fit):
    """A fitted L-MNL. The network absorbs the constants, so they are not among `params`."""

    model: ClassVar[str] = "Learning MNL"

    method: str
    revealed: pd.Series  # each variable's held-out R² on the network's outputs; NaN if not measured
    refitted: "HybridFit | None" = None  # of a joint fit: beta maximised with the network fixed
    recipe: Recipe
    inputs: Inputs
    members: list[Member]
    # These serve prediction only. `_beta` holds arbitrary values where `params` is withheld.
    _beta: np.ndarray
    _constants: np.ndarray
    _usual_residuals: np.ndarray

    @classmethod
    def assemble(
        cls,
        problem: Problem,
        *,
        method: str,
        beta: np.ndarray,
        variance: np.ndarray,
        llf: float,
        members: list[Member],
        constants: np.ndarray,
        revealed: np.ndarray | float = np.nan,
        withheld: np.ndarray | bool = False,
        usual_residuals: np.ndarray | float = 0.0,
    ) -> Self:
        """Build the result of an estimator, blanking what it withholds."""
        design = problem.likelihood.design
        linear = np.array(design.names, dtype=str)[~design.constants].tolist()
        shown = np.where(withheld, np.nan, np.ones(len(beta)))
        fields = fit_fields(
            *(problem.specification, problem.data, linear),
            *(beta * shown, variance * np.outer(shown, shown), problem.cov_type, llf),
        )
        return cls(
            **fields,
            method=method,
            revealed=pd.Series(
                revealed, index=fields["params"].index, dtype=float, name="revealed"
            ),
            recipe=problem.recipe,
            inputs=problem.inputs,
            members=members,
            _beta=beta,
            _constants=constants,
            _usual_residuals=usual_residuals * np.ones(len(beta)),
        )

    @property
    def aic(self) -> float:
        """NaN: a network's parameters cannot be counted as a logit's are."""
        return np.nan

    @property
    def bic(self) -> float:
        """NaN, as `aic`."""
        return np.nan

    def share_intervals(self, *args: Any, **options: Any) -> NoReturn:
        """Not available: the network's own uncertainty is not known."""
        raise ChoiceError(
            "An L-MNL's shares have no intervals, since the network's own uncertainty is unknown. "
            "Use `shares`, and refit on resampled persons to see how they vary."
        )

    def _notes(self) -> list[str]:
        seen = "images" if self.inputs.learn is None else "inputs"
        if self.method != "orthogonal":
            verdict = (
                f"Estimator: {self.method}. The errors hold the network fixed, and nothing checks "
                f"whether its {seen} give these variables away."
            )
        elif not self.identified.all():
            remedy = (
                "Erase them from the images"
                if seen == "images"
                else "Remove their sources from `learn`"
            )
            verdict = (
                f"The network's {seen} give away {listing(self.params.index[~self.identified], 5)}, "
                f"so the data cannot tell their coefficients. {remedy}, or drop them from the formula."
            )
        elif self.revealed.max() > LEARNED_SOMETHING_ABOVE:
            verdict = (
                f"No leak found: the network predicts at most {self.revealed.max():.0%} of the "
                f"variance of a variable (`{self.revealed.idxmax()}`)."
            )
        else:
            verdict = f"No verdict on leaks: the network learned nothing about these variables from its {seen}."
        return [*super()._notes(), verdict]

    def _inputs(self) -> list[str]:
        return [*super()._inputs(), *self.inputs.columns]

    def _responses(self, column: str, new: NewData, *, relative: bool) -> pd.DataFrame:
        # Moving one of the network's inputs alone pulls it apart from whatever it gives away.
        feeds_network = names.spelling(column) in map(names.spelling, self.inputs.columns)
        needed = self.params.index if feeds_network else self._moved_by(column, new)
        self._require_identified(needed, f"The response to `{column}`")
        return super()._responses(column, new, relative=relative)

    def _moved_by(self, column: str, new: NewData) -> pd.Index:
        """The coefficients whose variables depend on a column."""
        data = self._aligned(self._read(new, choice=None))
        values = names.column(data.table, column)
        if self.identified.all() or values.dtype.kind not in "biuf":
            return self.params.index[:0]
        _, nudges = nudged(data, column, relative=False)
        changes = [self._variables(up) != self._variables(down) for _, up, down in nudges]
        return self.params.index[np.any(changes, axis=(0, 1, 2))]

    def _aligned(self, data: ChoiceData) -> ChoiceData:
        """The data with the fitted alternatives, in the order that the network knows them."""
        fitted = self.specification.alts
        places = names.recode(np.arange(len(data.alts)), data.alts, fitted)
        if (places < 0).any():
            raise ChoiceError(
                f"`{data.alts[places.argmin()]}` was not among the fitted alternatives, and an L-MNL "
                "cannot forecast a new one: its network has absorbed the constants."
            )
        if (
            data.images is not None
            and self.inputs.learn is None
            and places.tolist() != [*range(len(fitted))]
        ):
            raise ChoiceError(
                f"Data with images need the alternatives {listing(fitted)}, in that order."
            )
        rows = np.full((len(fitted), len(data)), -1)
        rows[places] = data.rows
        origins = {
            name: np.array(wide)[names.recode(np.arange(len(fitted)), fitted, data.alts)].tolist()
            for name, wide in data.origins.items()
        }
        return replace(data, alts=fitted, rows=rows, chosen=None, origins=origins)

    def _variables(self, data: ChoiceData) -> np.ndarray:
        design = self.specification.design(data)
        return design.dense()[..., ~design.constants]

    def _predictor(self, scenario: Scenario) -> Predictor:
        if scenario.constants or scenario.like:
            raise ChoiceError("An L-MNL takes no `constants` or `like`: its network absorbs them.")
        data = self._aligned(scenario.data)
        x, views = self._variables(data), self.inputs.views(data)
        utilities, guess = x @ self._beta + self._constants, np.zeros_like(x)
        for network, mix, to_x in self.members:
            outputs = network.evaluate(views, torch.arange(len(data))).cpu().numpy()
            utilities += outputs @ mix
            guess += 0 if to_x is None else outputs[..., 1:] * to_x
        self._require_like_data(centred(x - guess, data.available.T))
        log_p = log_probabilities(utilities.T, data.available)
        order = names.recode(np.arange(len(scenario.data.alts)), scenario.data.alts, data.alts)
        return lambda _: log_p[order]

    def _require_like_data(self, residuals: np.ndarray) -> None:
        """Refuse data in which a withheld variable no longer follows the network's input."""
        unusual = (np.abs(residuals).max(axis=1) > self._usual_residuals).sum(axis=0)
        parted = (
            bdtrc(unusual - 1, len(residuals), UNUSUAL_RATE) < UNUSUAL_ODDS
        ) & ~self.identified
        if parted.any():
            raise IdentificationError(
                f"In these data {listing(self.params.index[parted])} no longer matches what the "
                "network sees. That scenario needs a coefficient which is not identified."
            )

    def _stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        extra = {
            "method": self.method,
            "recipe": asdict(self.recipe),
            "inputs": asdict(self.inputs),
            "members": [[mix, to_x] for _, mix, to_x in self.members],
        }
        arrays = {name: getattr(self, name) for name in ("_beta", "_constants", "_usual_residuals")}
        arrays["revealed"] = self.revealed.to_numpy()
        if self.refitted is not None:
            extra["refitted_llf"] = self.refitted.llf
            arrays["refitted.beta"] = self.refitted._beta
            arrays["refitted.constants"] = self.refitted._constants
            arrays["refitted.covariance"] = self.refitted.covariance.to_numpy()
        for i, member in enumerate(self.members):
            state = member.network.state_dict()
            arrays |= {f"{i}.{name}": tensor.cpu().numpy() for name, tensor in state.items()}
        return extra, {name: np.array(values, order="C") for name, values in arrays.items()}

    @classmethod
    def _restored(
        cls, fields: dict[str, Any], extra: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> Self:
        recipe, inputs, members = Recipe(**extra["recipe"]), Inputs(**extra["inputs"]), []
        for i, (mix, to_x) in enumerate(extra["members"]):
            network = Network(recipe, inputs, len(fields["specification"].alts), len(mix))
            network.load_state_dict(
                {k: torch.tensor(arrays[f"{i}.{k}"]) for k in network.state_dict()}
            )
            members.append(
                Member(network.to(choose_device()), np.array(mix), to_x and np.array(to_x))
            )
        index = fields["params"].index
        fit = cls(
            **fields,
            **{name: arrays[name] for name in ("_beta", "_constants", "_usual_residuals")},
            method=extra["method"],
            revealed=pd.Series(arrays["revealed"], index=index, name="revealed"),
            recipe=recipe,
            inputs=inputs,
            members=members,
        )
        if "refitted_llf" not in extra:
            return fit
        refitted = replace(
            fit,
            method="joint, refitted",
            llf=extra["refitted_llf"],
            params=pd.Series(arrays["refitted.beta"], index=index),
            covariance=pd.DataFrame(arrays["refitted.covariance"], index=index, columns=index),
            _beta=arrays["refitted.beta"],
            _constants=arrays["refitted.constants"],
        )
        return replace(fit, refitted=refitted)
