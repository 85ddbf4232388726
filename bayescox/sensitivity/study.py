"""What every study shares: its fit, the coefficient of interest, its seeds and its progress."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescox.bayes.bayes_fit import BayesFit, check_bayes_fit
from bayescox.data.design import Design
from bayescox.data.encoding import EncodedTerm
from bayescox.display import progress_bar
from bayescox.errors import FormulaError, OptionError, check_level, listing, suggestion, warn
from bayescox.sensitivity.outcomes import Outcome, tabulate
from bayescox.sensitivity.refits import Refit
from bayescox.sensitivity.result import BASE, Sensitivity, margin, side
from bayescox.sensitivity.running import cores, run_jobs

# Above this, refits are slow and large-sample approximations are good.
MANY_EVENTS = 1_000
# A posterior SD, per SD or per contrast, that takes about 50 events in the smaller group.
_WELL_INFORMED = 0.15
_ROWS_AT_ONCE = 500_000
_BAR_DELAY = 2.0  # seconds


class Study:
    """One call of `bc.sensitivity`. As a context manager it owns the progress bar."""

    def __init__(
        self,
        fit: BayesFit,
        term: str | None,
        level: float,
        executor: Executor | None,
        progress: bool,
    ) -> None:
        check_bayes_fit(fit)
        check_level(level)
        if not (executor is None or isinstance(executor, Executor)):
            raise OptionError(
                f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
                "For Dask, pass client.get_executor()."
            )
        self.fit, self.level, self._executor, self._progress = fit, level, executor, progress
        self.focus(term)
        self.base = Outcome.of(fit, "fit", level)

    def focus(self, term: str | None) -> None:
        """Choose the term and the coefficient that the conclusion is about."""
        self.term, self.coefficient = find_term(self.fit.design, term)
        self.place: int = self.fit.design.names.get_loc(self.coefficient)

    @property
    def label(self) -> str:
        """The covariate that the coefficient multiplies, without any function of time."""
        repeats = len(self.term.term.form.suffixes)
        return self.term.labels[self.term.names.index(self.coefficient) // repeats]

    @property
    def columns(self) -> np.ndarray:
        """The design's columns that hold that covariate: one for each function of time."""
        names = [self.label + suffix for suffix in self.term.term.form.suffixes]
        return self.fit.design.names.get_indexer(names)

    @property
    def is_part_of_curve(self) -> bool:
        """Whether the coefficient is one of a spline's, a polynomial's or a trend in time's."""
        term = self.term.term
        return term.form.kind in ("log", "linear") or self.fit.design.encoding.is_basis(term)

    @property
    def skewness(self) -> np.ndarray:
        """About how skewed each coefficient's likelihood may be: its SD per SD or per contrast."""
        return self.base.posterior[:, 1] * self.fit.problem.priors.unit

    @property
    def is_nearly_normal(self) -> np.ndarray:
        """Whether each coefficient has events enough for a normal approximation."""
        return (self.skewness < _WELL_INFORMED) & (self.fit.n_events > MANY_EVENTS)

    def __enter__(self) -> Self:
        self._bar = progress_bar("Scenarios", 0, _BAR_DELAY, self._progress)
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def expect(self, count: int) -> None:
        """Add steps to the progress bar."""
        self._bar.total += count
        self._bar.update(0)  # Unlike refresh, this waits for the delay.

    def advance(self, count: int = 1) -> None:
        self._bar.update(count)

    def seed(self, scenario: str) -> int:
        """A seed that depends on the fit's and on the scenario's name, and on nothing else."""
        digest = hashlib.sha256(f"{self.fit.seed}:{scenario}".encode()).digest()
        return int.from_bytes(digest[:4])

    def refit(self, scenario: str, **changes: Any) -> Refit:
        """The job that fits the base model again, with some of its choices changed."""
        problem, settings = self.fit.problem, replace(self.fit.settings, seed=self.seed(scenario))
        choices = (problem.priors.given, problem.intervals, problem.cox.ties)
        return replace(Refit(problem.design, *choices, settings, self.level), **changes)

    def run[Key, Value](
        self, jobs: Mapping[Key, Callable[[], Value]], *, expected: bool = False
    ) -> dict[Key, Value | Outcome]:
        """Each job's value, in the jobs' order; a failed `Outcome` for one that raised."""
        self.expect(0 if expected else len(jobs))
        values: dict[Key, Value | Outcome] = {}
        with ExitStack() as stack:
            executor = self._executor
            if executor is None and (threads := min(self._threads, len(jobs))) > 1:
                executor = stack.enter_context(ThreadPoolExecutor(threads))
            for key, value in stack.enter_context(closing(run_jobs(jobs, executor))):
                values[key] = self.failure(value) if isinstance(value, Exception) else value
                self.advance()
        return {key: values[key] for key in jobs}

    @property
    def _threads(self) -> int:
        """A fit already has a core for each chain. Fits side by side take the cores left over."""
        return min(cores() // self.fit.settings.chains, _ROWS_AT_ONCE // self.fit.n)

    def failure(self, error: Exception) -> Outcome:
        return Outcome.failed(self.fit.design.names, error)

    def margins(self, outcomes: Collection[Outcome], coefficient: str | None = None) -> np.ndarray:
        """How far each outcome is from changing the base fit's conclusion; negative if it does."""
        coefficient = coefficient or self.coefficient
        wanted = int(side(self.base.estimate(coefficient)))
        estimates = [outcome.estimate(coefficient) for outcome in outcomes]
        return np.array([margin(one["lower"], one["upper"], wanted) for one in estimates])

    def result(
        self,
        title: str,
        outcomes: Mapping[str, Outcome],
        findings: Sequence[str] = (),
        *,
        facts: Mapping[str, str] | None = None,
        tipping_point: float | None = None,
        details: Mapping[str, pd.DataFrame] | None = None,
    ) -> Sensitivity:
        """The finished study, with a warning for each of its cautions."""
        result = Sensitivity(
            title=title,
            facts=self.fit.design.facts() | dict(facts or {}),
            coefficient=self.coefficient,
            level=self.level,
            table=tabulate({BASE: self.base, **outcomes}),
            findings=[*filter(None, findings), *self.reminders(outcomes.values())],
            tipping_point=tipping_point,
            details=dict(details or {}),
        )
        for caution in result.cautions:
            warn(caution)
        return result

    def reminders(self, outcomes: Collection[Outcome]) -> list[str]:
        """What a reader of one coefficient's verdict could otherwise overlook."""
        term, reminders = self.term.term, []
        others = [name for name in self.term.names if name != self.coefficient]
        if self.is_part_of_curve:
            reminders.append(f"It is one part of the curve {term.text}, and means little alone.")
        elif others:
            tipped = [name for name in others if (self.margins(outcomes, name) < 0).any()]
            tips = f", and the conclusion tips for {listing(tipped, limit=4)}" if tipped else ""
            reminders.append(
                f"The table also has {listing(others, limit=4)}{tips}; term= picks one."
            )
        if wider := [one.name for one in self.fit.design.formula.terms if term.is_within(one)]:
            reminders.append(
                f"With {listing(wider)} in the model, this is the effect where the other "
                "variables there are zero or at their reference level."
            )
        return reminders


def find_term(design: Design, name: str | None) -> tuple[EncodedTerm, str]:
    """The term and the coefficient of interest.

    A term stands for its first coefficient, and a column for the only term that uses it.
    """
    terms = design.encoding.terms
    if not terms:
        raise FormulaError("The model has no covariates, so there is no hazard ratio to study.")
    if name is None:
        return terms[0], terms[0].names[0]
    users = [(column, term) for term in terms for column in term.term.columns]
    counts = Counter(column for column, _ in users)
    spellings = {c.replace(" ", ""): (term, term.names[0]) for c, term in users if counts[c] == 1}
    spellings |= {
        spelling.replace(" ", ""): (term, term.names[0])
        for term in terms
        for spelling in term.term.spellings
    }
    spellings |= {one.replace(" ", ""): (term, one) for term in terms for one in term.names}
    if (key := str(name).replace(" ", "")) not in spellings:
        known = dict.fromkeys([*(term.term.name for term in terms), *design.names])
        raise FormulaError(f"The model has no term {name!r}. {suggestion(name, known)}")
    return spellings[key]


def check_scenarios(scenarios: object, example: str, keys: Collection[str] | None = None) -> None:
    """Refuse anything but names that each have a dict, whose keys are among `keys` if given."""
    items = list(scenarios.items()) if isinstance(scenarios, Mapping) else []
    if not (items and all(isinstance(n, str) and isinstance(c, Mapping) for n, c in items)):
        raise OptionError(f"scenarios must give each name a dict, as in {example}.")
    for name, choices in items:
        if name == BASE:
            raise OptionError(f"The name {BASE!r} is kept for the fit itself. Choose another.")
        for key in choices:
            if keys is not None and key not in keys:
                raise OptionError(
                    f"The scenario {name!r} has an unknown key {key!r}. {suggestion(key, keys)}"
                )
