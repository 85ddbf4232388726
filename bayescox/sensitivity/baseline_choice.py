"""How the estimate depends on the baseline's grid and smoothing, and on the rule for ties."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.grid import MAX_CELLS, MAX_INTERVALS, Intervals
from bayescox.bayes.priors import Prior
from bayescox.classical.cox import fit_cox
from bayescox.classical.ties import JOINT, TIES
from bayescox.data.design import Design
from bayescox.errors import OptionError, check_choice
from bayescox.sensitivity.outcomes import Outcome, cox_ratios
from bayescox.sensitivity.result import BASE, Sensitivity, spell_span
from bayescox.sensitivity.study import Study

_ROWS_FOR_EXACT_TIES = 5_000


def baseline(
    fit: BayesFit,
    *,
    intervals: Sequence[Intervals] | Mapping[str, Intervals] | None = None,
    smoothing: Sequence[Prior] | Mapping[str, Prior] | None = None,
    ties: Sequence[str] | None = None,
    term: str | None = None,
    level: float = 0.95,
    executor: Executor | None = None,
    progress: bool = True,
) -> Sensitivity:
    """Refit with other intervals, other priors for the baseline's smoothness and other tie rules.

    `intervals` lists counts or lists of cut points, and `smoothing` lists priors for
    `baseline_scale`; a dict names them. `ties` lists methods of `bc.coxph`: `"exact"` and
    `"marginal"` change only the Cox columns. With none of the three given, the study tries a
    quarter of the intervals and twice as many, equal widths and equal numbers of events, a
    scale a quarter and four times the default, and every tie rule that the data allow.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.fit("Surv(time, status == 2) ~ factor(sex)", bc.datasets.load("lung"), seed=1)
    >>> baseline(fit, intervals=[8], ties=["marginal"]).holds
    True
    """
    with Study(fit, term, level, executor, progress) as study:
        if intervals is None and smoothing is None and ties is None:
            intervals, smoothing, ties = _grids(fit), _smoothings(), _tie_rules(fit)
        jobs: list[tuple[str, Callable[[], Outcome]]] = []
        for name, grid in _named("intervals", intervals, _name_grid):
            jobs.append((name, study.refit(name, intervals=grid)))
        for name, prior in _named("smoothing", smoothing, lambda prior: f"scale ~ {prior}"):
            jobs.append((name, study.refit(name, priors={"baseline_scale": prior})))
        for name, rule in _named("ties", ties, lambda rule: f"{rule} ties"):
            check_choice("ties", rule, TIES)
            classical = partial(_cox_only, study.base, fit.design, rule, level)
            jobs.append((name, classical if rule in JOINT else study.refit(name, ties=rule)))
        if not jobs or len({BASE, *dict(jobs)}) <= len(jobs):
            raise OptionError(
                f"Give at least one scenario, each with a name of its own other than {BASE!r}. "
                'A dict names them, as in intervals={"yearly": [365, 730]}.'
            )
        outcomes = study.run(dict(jobs))
    facts = {"Base fit": f"{len(fit.cuts) - 1} intervals, {fit.cox.ties} ties"}
    cox = np.array([one.cox[study.place, 0] for one in (study.base, *outcomes.values())])
    span = spell_span(cox, study.base.estimate(study.coefficient))
    findings = [f"Over the tie rules, the Cox estimate runs from {span}."] * (" to " in span)
    return study.result("Sensitivity to the baseline", outcomes, findings, facts=facts)


def _named(option: str, choices: Any, name: Callable[[Any], str]) -> list[tuple[str, Any]]:
    if choices is None:
        return []
    if isinstance(choices, Mapping):
        return [(str(key), choice) for key, choice in choices.items()]
    if isinstance(choices, str) or not isinstance(choices, Sequence | np.ndarray):
        raise OptionError(f"{option} takes a list with one entry a scenario: [{choices!r}].")
    return [(name(choice), choice) for choice in choices]


def _name_grid(grid: Any) -> str:
    if grid is None:
        return "default intervals"
    if not isinstance(grid, list | tuple | np.ndarray):
        return f"{grid} intervals"
    return f"cuts at {', '.join(map(str, grid[:4]))}{', ...' * (len(grid) > 4)}"


def _grids(fit: BayesFit) -> dict[str, Intervals]:
    design, cuts = fit.design, fit.cuts
    count, times = len(cuts) - 1, design.stop[design.event]
    # Cuts fall on event times, and what follows the last of those is one more interval.
    possible = len(np.unique(times)) + int(design.stop.max() > times.max())
    finest = min(2 * count, possible, MAX_INTERVALS, MAX_CELLS // len(design.strata))
    grids: dict[str, Intervals] = {
        f"{other} intervals": other for other in (max(count // 4, 2), finest) if other != count
    }
    if count > 1:
        shares, weights = np.arange(1, count) / count, design.weights[design.event]
        grids["equal widths"] = cuts[0] + shares * (cuts[-1] - cuts[0])
        quantiles = np.quantile(times, shares, weights=weights, method="inverted_cdf")
        grids["equal events"] = np.unique(quantiles)
    return grids


def _smoothings() -> dict[str, Prior]:
    """Narrow enough that the data cannot simply pull the scale back to where it was."""
    medians = {"smoother": 0.5, "rougher": 8.0}
    return {name: Prior("LogNormal", mu=np.log(m), sigma=0.25) for name, m in medians.items()}


def _tie_rules(fit: BayesFit) -> list[str]:
    sets = fit.cox.risk_data.sets
    if sets.weighted_deaths.max() <= 1:
        return []
    rules = [rule for rule in ("efron", "breslow") if rule != fit.cox.ties]
    if (fit.design.weights == 1).all():
        rules += ["marginal", "exact"] if fit.n <= _ROWS_FOR_EXACT_TIES else ["marginal"]
    return rules


def _cox_only(base: Outcome, design: Design, ties: str, level: float) -> Outcome:
    cox = cox_ratios(fit_cox(design, ties), level)
    return replace(base, cox=cox, method="Cox only", note="The posterior is the base fit's.")
