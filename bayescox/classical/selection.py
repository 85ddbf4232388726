"""Stepwise selection of the terms of a Cox model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from bayescox.classical.cox import check_not_smooth, fit_cox
from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.nested import COLUMNS, UNTESTED, Merit, droppable
from bayescox.classical.robust import wants_robust
from bayescox.classical.submodels import Model, design_of
from bayescox.data.design import Design, build_design
from bayescox.data.formula import Term
from bayescox.display import Block, Printable
from bayescox.errors import DataError, OptionError, check_choice, check_number, listing, warn

_STARTS = {"both": ("full", "empty"), "backward": ("full",), "forward": ("empty",)}
_NO_GAIN = 1e-7


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Printable):
    """The end of a stepwise search and the way there, as `bc.stepwise` returns them.

    `path` has a row for the start and for each step: `action term`, the `parameters loglik aic
    bic` of the model after it, and its likelihood-ratio test `chisq df p`.
    """

    fit: CoxFit
    path: pd.DataFrame
    rule: str

    @property
    def terms(self) -> list[str]:
        """The names of the terms selected."""
        return [term.name for term in self.fit.design.formula.terms]

    @property
    def formula(self) -> str:
        """The formula of the chosen model."""
        return str(self.fit.design.formula)

    def _describe(self) -> tuple[str, Sequence[Block]]:
        note = (
            "These intervals and p-values ignore the search, so they overstate the evidence for "
            "the terms that it chose."
        )
        return f"Stepwise selection ({self.rule})", [self.path, *self.fit._describe()[1], note]


def stepwise(
    formula: str,
    data: Any,
    *,
    direction: str = "both",
    criterion: str = "aic",
    keep: str | Iterable[str] = (),
    start: str | None = None,
    enter: float = 0.05,
    remove: float = 0.10,
    ties: str = "efron",
    weights: str | None = None,
    id: str | None = None,
) -> Selection:
    """Choose among the terms of a Cox model by adding or dropping one at a time.

    Every model is fitted to the rows that are complete for the whole formula. A factor's columns
    move together, an interaction is only ever present with its main effects, and strata and
    offsets always stay.

    Parameters
    ----------
    formula
        The largest model to consider.
    direction, start
        `"backward"` drops terms from the full model and `"forward"` adds them to the empty one.
        `"both"` does either, from `start="full"` (the default) or `"empty"`.
    criterion
        `"aic"` or `"bic"` takes the step that lowers it most. `"p"` drops the term with the
        largest likelihood-ratio p-value if that is above `remove`, or else adds the term with
        the smallest if that is below `enter`.
    keep
        Terms that are in every model, together with their main effects.

    Examples
    --------
    >>> import bayescox as bc
    >>> search = bc.stepwise("Surv(time, status) ~ .", bc.datasets.load("veteran"), keep="trt")
    >>> search.terms
    ['trt', 'celltype', 'karno']
    """
    start = _check_options(direction, criterion, start, enter, remove)
    design = build_design(formula, data, weights=weights, id=id)
    _check_supported(design)
    terms = design.formula.terms
    if isinstance(keep, str) or not isinstance(keep, Iterable):
        keep = [keep]
    named = [design.formula.term(name) for name in keep]
    forced = frozenset(t for t in terms if any(t == k or t.is_within(k) for k in named))
    search = _Search(design, ties, forced, direction, criterion, enter, remove)

    models = [frozenset(terms) if start == "full" else forced]
    path = [("start", "", *search.merit(models[0]), *UNTESTED)]
    while (chosen := search.step(models)) is not None:
        (term,), merit = chosen ^ models[-1], search.merit(chosen)
        action = "add" if term in chosen else "drop"
        path.append((action, term.name, *merit, *merit.against(search.merit(models[-1]))))
        models.append(chosen)

    fit = search.fit(models[-1])
    for term, reason in search.passed_over.items():
        if term not in models[-1]:
            warn(f"The search could not add {term.name!r}. {reason}")
    for caution in fit.cautions:
        warn(caution)
    by = f"p < {enter:g} to enter, p > {remove:g} to leave" if criterion == "p" else None
    rule = f"{direction}, {by or criterion.upper()}"
    rule += f", keeping {listing([t.name for t in terms if t in forced])}" * bool(forced)
    table = pd.DataFrame(path, columns=["action", "term", *COLUMNS]).rename_axis("step")
    return Selection(fit, table, rule)


@dataclass
class _Search:
    """The rules of one search, and the models that it has already fitted."""

    design: Design
    ties: str
    forced: Model
    direction: str
    criterion: str
    enter: float
    remove: float
    merits: dict[Model, Merit] = field(default_factory=dict)
    passed_over: dict[Term, str] = field(default_factory=dict)

    @cached_property
    def full(self) -> CoxFit | None:
        """The fit of every term, which speeds up the others. A forward search can do without."""
        try:
            return fit_cox(self.design, self.ties)
        except DataError:
            return None

    def fit(self, model: Model) -> CoxFit:
        return fit_cox(design_of(self.design, model), self.ties)

    def merit(self, model: Model) -> Merit:
        if model not in self.merits:
            full = self.full
            self.merits[model] = Merit.of(full, model) if full else Merit.of(self.fit(model))
        return self.merits[model]

    def _prepare(self, models: Sequence[Model]) -> None:
        """Find the merits of many models together, which is quicker than one by one."""
        if self.full:
            self.merits |= Merit.quickly(self.full, [m for m in models if m not in self.merits])

    def step(self, models: Sequence[Model]) -> Model | None:
        """The model that follows the last of `models`, or None if the search ends there."""
        model, here = models[-1], self.merit(models[-1])
        if self.criterion != "p":
            near = [*self._smaller(model), *self._larger(model)]
            value = {m: getattr(self.merit(m), self.criterion) for m in [model, *near]}
            best = min(value, key=value.__getitem__)
            return best if value[best] < value[model] - _NO_GAIN else None

        def evidence(other: Model) -> tuple[float, float]:
            # On large data many p-values underflow to 0, and the statistic then decides.
            chisq, df, p = here.against(self.merit(other))
            return (p if df else 1.0), df - chisq

        # Tests with different degrees of freedom could lead round in a circle, so no model recurs.
        smaller = [other for other in self._smaller(model) if other not in models]
        if smaller and evidence(weakest := max(smaller, key=evidence))[0] > self.remove:
            return weakest
        larger = [other for other in self._larger(model) if other not in models]
        if larger and evidence(strongest := min(larger, key=evidence))[0] < self.enter:
            return strongest
        return None

    def _smaller(self, model: Model) -> list[Model]:
        if self.direction == "forward":
            return []
        present = [term for term in self.design.formula.terms if term in model]
        smaller = [model - {term} for term in droppable(present) if term not in self.forced]
        self._prepare(smaller)
        return smaller

    def _larger(self, model: Model) -> Iterator[Model]:
        if self.direction == "backward":
            return
        absent = [term for term in self.design.formula.terms if term not in model]
        waiting = [
            t for t in absent if len(t.variables) > 1 and any(o.is_within(t) for o in absent)
        ]
        ready = [term for term in absent if term not in waiting]
        self._prepare([model | {term} for term in ready])
        for term in ready:
            try:
                self.merit(model | {term})
            except DataError as error:
                self.passed_over[term] = str(error)
            else:
                yield model | {term}


def _check_options(
    direction: str, criterion: str, start: str | None, enter: float, remove: float
) -> str:
    """Refuse a search that is not defined, and return where it starts."""
    check_choice("direction", direction, _STARTS)
    check_choice("criterion", criterion, ("aic", "bic", "p"))
    start = _STARTS[direction][0] if start is None else start
    check_choice("start", start, _STARTS["both"])
    if start not in _STARTS[direction]:
        raise OptionError(f"A {direction} search cannot start from the {start} model.")
    for option, value in {"enter": enter, "remove": remove}.items():
        check_number(option, value, above=0, below=1)
    if criterion != "p" and (enter, remove) != (0.05, 0.10):
        raise OptionError(f'enter and remove belong to criterion="p", not {criterion!r}.')
    if direction == "both" and enter > remove:
        raise OptionError(
            f"With enter={enter:g} above remove={remove:g}, a term could enter and leave for ever. "
            "Raise remove."
        )
    return start


def _check_supported(design: Design) -> None:
    if wants_robust(design, None):
        raise OptionError(
            "stepwise compares likelihoods, which do not allow for cluster(), weights that are "
            "not whole numbers, or several events for one id. Test terms with "
            'bc.drop_terms(fit, test="wald").'
        )
    check_not_smooth(design)
