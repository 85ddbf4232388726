"""How the estimate depends on single subjects, or on single centres."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.draws import pooled, summarise_ratios
from bayescox.bayes.pointwise import log_likelihood_blocks
from bayescox.bayes.row_blocks import rows_per_block
from bayescox.bayes.subjects import Subjects
from bayescox.classical.sums import sum_by
from bayescox.data.columns import with_merged_labels
from bayescox.data.design import Design
from bayescox.data.extra_columns import fitted_columns
from bayescox.errors import DataError, OptionError, check_count
from bayescox.sensitivity.outcomes import POSTERIOR, Outcome
from bayescox.sensitivity.result import Sensitivity
from bayescox.sensitivity.reweighting import Source
from bayescox.sensitivity.study import MANY_EVENTS, Study

# Within these, dfbeta is right to about 0.01 SD, which is less than the noise of a refit.
_MOST_LEVERAGE, _MOST_DFBETA = 0.05, 0.25


def influence(
    fit: BayesFit,
    by: str | None = None,
    *,
    data: Any = None,
    most: int = 2_000,
    reweight: bool = True,
    term: str | None = None,
    level: float = 0.95,
    executor: Executor | None = None,
    progress: bool = True,
) -> Sensitivity:
    """The posterior without each subject in turn, or without each value of the column `by`.

    The draws are reweighted by the inverse of the left-out likelihood where that is reliable,
    and the model is refitted where it is not, or always with `reweight=False`. With over 1,000
    events, one with little leverage is not refitted: its dfbeta moves the draws. The table's
    `change` is the log hazard ratio without `left_out` less that with it. `dfbeta` is the
    classical estimate of what it adds, so the two are about equal and opposite.

    A subject is an `id`, or else a row with all its weight. `data` is the table that was fitted,
    if the fit did not use `by`. Of more than `most` subjects or centres, only that many are
    left out: those with the largest dfbeta, in standard errors, for any coefficient.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.fit("Surv(time, status == 2) ~ factor(sex)", bc.datasets.load("lung"), seed=1)
    >>> table = influence(fit).table
    >>> bool(table["change"].corr(table["dfbeta"]) < -0.98)
    True
    """
    with Study(fit, term, level, executor, progress) as study:
        check_count("most", most, 1, 10**9)
        unit, labels, kind = _units(fit.design, by, data)
        known = unit >= 0
        dfbeta = sum_by(unit[known], fit.cox.residuals("dfbeta").to_numpy()[known], len(labels))
        sizes = [np.bincount(unit[known], part[known]) for part in (known, fit.design.event)]
        scores = np.nan_to_num(np.abs(dfbeta) / np.sqrt(np.diag(fit.cox.variance))).max(axis=1)
        chosen = np.sort(np.argsort(-scores, kind="stable")[:most])
        names = [f"without {kind} {label}" for label in labels[chosen]]

        study.expect(len(chosen))
        outcomes: dict[str, Outcome] = {}
        if reweight:
            source = Source(study.base, pooled(fit.idata, "beta"), level)
            no_cox, slight = np.full_like(study.base.cox, np.nan), _FirstOrder(study, unit)
            for name, code, own in zip(names, chosen, _likelihoods(fit, unit, chosen), strict=True):
                if outcome := source.reweight(-own) or slight.without(code, dfbeta[code]):
                    n, n_events = fit.n - sizes[0][code], fit.n_events - sizes[1][code]
                    outcomes[name] = replace(outcome, cox=no_cox, n=n, n_events=n_events)
                    study.advance()
        jobs = {
            name: study.refit(name, left_out=np.flatnonzero(unit == code))
            for name, code in zip(names, chosen, strict=True)
            if name not in outcomes
        }
        outcomes |= study.run(jobs, expected=True)

    ordered = {}
    for name, code in zip(names, chosen, strict=True):
        own = dfbeta[code, fit.design.names.get_indexer(outcomes[name].names)]
        ordered[name] = outcomes[name].adding(left_out=labels[code], dfbeta=own)
    findings = [
        _largest(study, ordered),
        f"Only the {most:,} of {len(labels):,} with the largest dfbeta were left out."
        * (len(labels) > most),
        f"Rows with no {by!r} ({(~known).sum():,}) were always kept." * (not known.all()),
    ]
    return study.result(f"Influence of each {'subject' if by is None else by}", ordered, findings)


class _FirstOrder:
    """For a unit that reweighting cannot leave out only because it informs a sparse baseline."""

    def __init__(self, study: Study, unit: np.ndarray) -> None:
        self._study, self._unit = study, unit

    @cached_property
    def _leverage(self) -> np.ndarray:
        """About each unit's share of the information, added up over the coefficients."""
        cox, design = self._study.fit.cox, self._study.fit.design
        counts = design.weights * (design.event + cox.residuals("cox_snell").to_numpy())
        x = design.x - counts @ design.x / counts.sum()
        by_row = counts * np.einsum("ij,ij->i", x @ np.asarray(cox.variance), x)
        return np.bincount(self._unit + 1, by_row)[1:]

    def without(self, code: int, dfbeta: np.ndarray) -> Outcome | None:
        """The draws moved by dfbeta, less what the priors resist; None if that will not do."""
        fit, base = self._study.fit, self._study.base
        normal = fit.problem.priors.are_normal and not fit.cox.maximum.unbounded.any()
        if fit.n_events <= MANY_EVENTS or not normal:
            return None
        score = fit.cox.maximum.at.information @ dfbeta
        if score @ dfbeta > _MOST_DFBETA**2 or self._leverage[code] > _MOST_LEVERAGE:
            return None
        beta = pooled(fit.idata, "beta")
        moved = beta - np.atleast_2d(np.cov(beta.T)) @ score
        posterior = summarise_ratios(moved, base.names, self._study.level)[POSTERIOR].to_numpy()
        return replace(base, posterior=posterior, method="dfbeta", note="")


def _units(design: Design, by: str | None, data: Any) -> tuple[np.ndarray, pd.Index, str]:
    """Each row's code, or -1 for none; the label of each code; and what a label is of."""
    if by is None:
        code, labels, _ = Subjects.of(design)
        if labels.is_unique and labels.nlevels == 1:
            return code, labels, design.id_column or "row"
        return code, pd.Index(design.source_rows), "position"
    if not isinstance(by, str):
        raise OptionError(f"by takes the name of a column, not a {type(by).__name__}.")
    frame = fitted_columns(design, data, [by])
    code, labels = pd.factorize(
        (frame if by == design.id_column else with_merged_labels(frame))[by], sort=True
    )
    if len(labels) < 2:
        raise DataError(f"{by!r} needs at least two values in the fitted rows to leave one out.")
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    return code, labels, by


def _likelihoods(fit: BayesFit, unit: np.ndarray, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """The draws of the log likelihood of each chosen unit."""
    # Every other row goes in a block after theirs, which is never asked for.
    codes = np.full(unit.max() + 2, len(chosen) + rows_per_block(len(fit.hazards)))
    codes[chosen] = np.arange(len(chosen))
    blocks = log_likelihood_blocks(fit, codes[unit])
    return islice((column for block in blocks for column in block.T), len(chosen))


def _largest(study: Study, outcomes: dict[str, Outcome]) -> str:
    base = study.base.estimate(study.coefficient)
    estimates = {name: one.estimate(study.coefficient)["coef"] for name, one in outcomes.items()}
    changes = (pd.Series(estimates) - base["coef"]).dropna()
    if changes.empty:
        return ""
    name = changes.abs().idxmax()
    return (
        f"It moves most {name}: by {np.expm1(changes[name]):+.1%}, or "
        f"{abs(changes[name]) / base['sd']:.2f} posterior SDs."
    )
