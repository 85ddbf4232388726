"""Every prior of a model: the user's, and the defaults for the rest."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayescox.bayes.orthogonal import Orthogonal
from bayescox.bayes.priors import Family, Prior
from bayescox.classical.cox_fit import CoxFit
from bayescox.data.design import Design
from bayescox.errors import PriorError, suggestion

DEFAULT_SPREAD = 2.5

type Priors = Mapping[str, Prior] | None


@dataclass(frozen=True, eq=False)
class ResolvedPriors:
    """`coefficients[j]` is the prior of `(combination @ beta)[j]`.

    That is coefficient j itself, unless it has the default prior and a higher-order term is
    built on it; then it is the effect averaged over that term. `unit` is the change in each
    column that the defaults count as one step: an SD, or an indicator's contrast.
    `default_precision` is that of `beta` had the user given no priors.
    """

    names: pd.Index
    coefficients: list[Prior]
    combination: np.ndarray
    unit: np.ndarray
    default_precision: np.ndarray
    others: dict[str, Prior]
    given: dict[str, Prior]

    def as_dict(self) -> dict[str, Prior]:
        return dict(zip(self.names, self.coefficients, strict=True)) | self.others

    @cached_property
    def groups(self) -> dict[Family, list[int]]:
        """The coefficients of each family, in an order that does not depend on the formula's."""
        groups: dict[Family, list[int]] = {}
        for place, prior in enumerate(self.coefficients):
            groups.setdefault(prior.family, []).append(place)
        return dict(sorted(groups.items(), key=lambda group: str(group[0])))

    @property
    def are_normal(self) -> bool:
        return all(prior.is_normal for prior in self.coefficients)

    @property
    def order(self) -> list[int]:
        """The coefficients, group after group."""
        return [place for places in self.groups.values() for place in places]

    def describe(self) -> dict[str, str]:
        """Each prior in words."""
        averaged = self.names[np.count_nonzero(self.combination, axis=1) > 1]
        notes = dict.fromkeys(averaged, ", on its average effect")
        return {
            name: repr(prior) if name in self.given else f"{prior!r}, default{notes.get(name, '')}"
            for name, prior in self.as_dict().items()
        }


def resolve_priors(cox: CoxFit, orthogonal: Orthogonal, given: Priors) -> ResolvedPriors:
    """Match the user's priors to the model, and fill the gaps with weak defaults."""
    design, chosen = cox.design, match_priors(cox.design, given)
    for name in design.names[cox.maximum.unbounded != 0].intersection(chosen):
        if chosen[name].is_improper:
            raise PriorError(
                f"The data bound {name!r} on one side only, so it needs a proper prior, "
                f"not {chosen[name]}."
            )
    others = {"baseline_scale": Prior("LogNormal", mu=np.log(2), sigma=0.75)}
    if "tv_scale" in _other_names(design):
        others["tv_scale"] = Prior("HalfNormal", sigma=DEFAULT_SPREAD)
    combination, unit = orthogonal.combination.copy(), orthogonal.unit
    per_spread = combination * (unit / DEFAULT_SPREAD)[:, None]
    coefficients = []
    for place, name in enumerate(design.names):
        if name in chosen:
            combination[place] = np.arange(len(unit)) == place
        coefficients.append(chosen.get(name) or Prior("Normal", sigma=DEFAULT_SPREAD / unit[place]))
    others = {name: chosen.get(name, default) for name, default in others.items()}
    for name in others:
        below_zero = others[name].logp(-np.geomspace(1e-6, 100, 50))
        if others[name].is_improper or np.isfinite(below_zero).any():
            raise PriorError(f"The prior for {name} must be positive and proper, like HalfNormal.")
    if level := chosen.get("baseline_level"):
        if not level.is_normal:
            raise PriorError("The prior for baseline_level must be a Normal with mu and sigma.")
        others["baseline_level"] = level
    default = per_spread.T @ per_spread
    return ResolvedPriors(design.names, coefficients, combination, unit, default, others, chosen)


def priors_that_apply(design: Design, given: Mapping[str, Prior]) -> dict[str, Prior]:
    """Those of another model's priors, named by coefficient, that this design has a use for."""
    known = {*design.names, *_other_names(design)}
    return {name: prior for name, prior in given.items() if name in known}


def _other_names(design: Design) -> list[str]:
    """What takes a prior besides the coefficients."""
    smooth = any(term.form.kind == "smooth" for term in design.formula.terms)
    return ["baseline_level", "baseline_scale", *["tv_scale"] * smooth]


def match_priors(design: Design, given: Priors) -> dict[str, Prior]:
    """The user's priors by coefficient. One for a coefficient outranks one for its term."""
    terms, others = design.encoding.terms, _other_names(design)
    for name in design.names.intersection(others):
        raise PriorError(f"{name!r} is the name of a part of the model. Rename that column.")
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(p, Prior) for p in given.values()):
        raise PriorError('priors must be a dict such as {"age": bc.Prior("Normal", sigma=0.1)}.')
    single = [*design.names, *others]
    by_term = {spelling: term.names for term in terms for spelling in term.term.spellings}
    chosen: dict[str, Prior] = {}
    for name, prior in given.items():
        # Spaces are forgiven, unless they are all that tells two names apart.
        alike = {k for k in [*single, *by_term] if k.replace(" ", "") == str(name).replace(" ", "")}
        key = alike.pop() if len(alike) == 1 else name
        if key in single:
            chosen[key] = prior
        elif key in by_term:
            chosen = dict.fromkeys(by_term[key], prior) | chosen
        else:
            known = dict.fromkeys([*design.names, *(term.term.name for term in terms), *others])
            raise PriorError(f"The model has nothing named {name!r}. {suggestion(name, known)}")
    return chosen
