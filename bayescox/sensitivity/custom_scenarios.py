"""Scenarios of the user's own: any mix of formula, subset, priors, grid and ties."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.data.cohort import complete_rows, with_losses
from bayescox.data.columns import column_names
from bayescox.data.design import Design
from bayescox.data.evaluation import Scope
from bayescox.data.extra_columns import columns_of, fitted_columns, read_expression, satisfy
from bayescox.data.formula import parse_formula
from bayescox.errors import BayesCoxError, DataError, OptionError
from bayescox.sensitivity.refits import Model
from bayescox.sensitivity.result import Sensitivity
from bayescox.sensitivity.study import Study, check_scenarios

_PASSED_ON = ("priors", "intervals", "ties")
_EXAMPLE = '{"under 70": {"subset": "age < 70"}}'


def scenarios(
    fit: BayesFit,
    scenarios: Mapping[str, Mapping[str, Any]],
    *,
    data: Any = None,
    term: str | None = None,
    level: float = 0.95,
    executor: Executor | None = None,
    progress: bool = True,
) -> Sensitivity:
    """Refit once for each named mix of `formula`, `subset`, `priors`, `intervals` and `ties`.

    What a scenario does not name stays as in the fit. A `subset` is a condition in the language
    of formulas, or a truth value for each row. With no new formula, a variable that is constant in
    it is left out. `data` is the table that was fitted, needed for columns that the fit did not
    use. A new formula takes every row of it that is complete for that formula.

    Examples
    --------
    >>> import bayescox as bc
    >>> lung = bc.datasets.load("lung")
    >>> fit = bc.fit("Surv(time, status == 2) ~ factor(sex) + age", lung, seed=1)
    >>> study = scenarios(fit, {"under 70": {"subset": "age < 70", "intervals": 10}})
    >>> study.table.groupby("scenario")["n"].first().to_dict()
    {'base': 228, 'under 70': 172}
    """
    with Study(fit, term, level, executor, progress) as study:
        check_scenarios(scenarios, _EXAMPLE, ("formula", "subset", *_PASSED_ON))
        if data is not None:
            column_names(data)
        jobs, notes, outcomes = {}, {}, {}
        for name, choices in scenarios.items():
            changes = {key: choices[key] for key in _PASSED_ON if key in choices}
            subset = choices.get("subset")
            try:
                if choices.get("formula") is not None:
                    changes["model"], notes[name] = _model(
                        fit.design, choices["formula"], subset, data
                    )
                elif subset is not None:
                    changes["left_out"] = np.flatnonzero(~_fitted_subset(fit.design, subset, data))
                jobs[name] = study.refit(name, **changes)
            except BayesCoxError as error:
                outcomes[name] = study.failure(error)
        outcomes |= study.run(jobs)
    outcomes = {name: outcomes[name].noting(notes.get(name, "")) for name in scenarios}
    findings = [
        f"({name}) {one.note}" for name, one in outcomes.items() if one.note and one.healthy
    ]
    return study.result("Sensitivity to chosen scenarios", outcomes, findings)


def _model(design: Design, text: str, subset: Any, data: Any) -> tuple[Model, str]:
    """A new formula with its complete rows, and a note of any that are not complete."""
    extras = [name for name in (design.weights_column, design.id_column) if name is not None]
    formula = parse_formula(text, column_names(design.frame if data is None else data), extras)
    frame = columns_of(design, data, list(dict.fromkeys([*formula.columns, *extras])))
    if isinstance(subset, str):
        condition = read_expression("subset", subset, "age < 70")
        frame = frame[satisfy(condition, columns_of(design, data, condition.columns))]
    elif subset is not None:
        kept = _fitted_subset(design, subset, None) if data is None else _mask(subset, len(frame))
        frame = frame[kept]
    if frame.dropna().empty:
        raise DataError("No complete row is in the subset.")
    # Dropped here, since a warning on a worker would never reach the user.
    kept_rows, dropped = complete_rows(frame)
    dropped = with_losses(dropped, frame, Scope(kept_rows), formula.event, design.id_column)
    return Model(formula, kept_rows), dropped.sentence(len(frame)) * bool(dropped.rows)


def _fitted_subset(design: Design, subset: Any, data: Any) -> np.ndarray:
    if isinstance(subset, str):
        condition = read_expression("subset", subset, "age < 70")
        return satisfy(condition, fitted_columns(design, data, condition.columns))
    if np.shape(subset) == (design.n,):
        return _mask(subset, design.n)
    return _mask(subset, design.n + design.dropped.rows)[design.source_rows]


def _mask(subset: Any, rows: int) -> np.ndarray:
    mask = np.asarray(subset)
    if mask.dtype != bool or mask.shape != (rows,):
        raise OptionError(
            f'subset must be a condition, such as "age < 70", or True or False for each of the '
            f"{rows:,} rows."
        )
    return mask
