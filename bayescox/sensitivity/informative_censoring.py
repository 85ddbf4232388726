"""How the estimate changes if those who dropped out fared worse, or better, than the rest."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.draws import pooled, summarise_ratios
from bayescox.classical.inference import wald_table
from bayescox.data.columns import column_names, name_rows
from bayescox.data.design import Design
from bayescox.data.extra_columns import evaluate, fitted_columns, read_expression, satisfy
from bayescox.data.syntax import Expression
from bayescox.errors import DataError, OptionError, check_count, check_number
from bayescox.sensitivity.follow_up import entry_times
from bayescox.sensitivity.imputation import Analyses, Estimates, Imputer, Samples, analyse, sample
from bayescox.sensitivity.outcomes import POSTERIOR, Outcome
from bayescox.sensitivity.result import Sensitivity, crossings
from bayescox.sensitivity.study import Study

_FACTORS = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)
_EXTREMES = (0.01, 100.0)


def censoring(
    fit: BayesFit,
    factors: Sequence[float] | None = None,
    *,
    group: str | None = None,
    others: float = 1.0,
    end: float | str | None = None,
    dropout: str | None = None,
    data: Any = None,
    imputations: int | None = None,
    refit: bool | None = None,
    term: str | None = None,
    level: float = 0.95,
    executor: Executor | None = None,
    progress: bool = True,
) -> Sensitivity:
    """Multiply the hazard of a group's dropouts by a factor, and find where the conclusion tips.

    Each dropout's follow-up is imputed from a posterior draw up to the planned end, and the
    completed data sets are analysed and pooled (Jackson et al. 2014). A factor of 1 is
    independent censoring, and gives back the fit.

    Parameters
    ----------
    factors
        The factors to try. By default 0.1 to 10, widened and refined to find the tipping point.
    group
        A condition such as `"arm == 1"`, or `"all"` for both arms. By default, those exposed to
        `term`, or above its median.
    others
        The factor for the dropouts outside the group.
    end
        The planned end of follow-up: a time, a column or a calculation. By default everyone was
        to be followed from their entry for as long as anybody was.
    dropout
        A condition such as `"reason == 'withdrew'"`. By default, all censored before their end.
    data
        The table that was fitted, if those three need columns that the fit did not use.
    imputations
        By default 100, or 20 with `refit`.
    refit
        Whether to sample the posterior of each completed data set. Otherwise the fit's draws
        are moved and stretched as the pooled normal approximation moves from a factor of 1.
        By default true only if a coefficient's prior is not normal or its Cox estimate infinite.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.fit("Surv(time, status == 2) ~ factor(sex)", bc.datasets.load("lung"), seed=1)
    >>> censoring(fit, [1, 2], imputations=20).table[["scenario", "hr"]].round(1)
       scenario   hr
    0      base  0.6
    1  factor 1  0.6
    2  factor 2  0.7
    """
    with Study(fit, term, level, executor, progress) as study:
        design = fit.design
        wanted = _check_factors("factors", _FACTORS if factors is None else factors)
        [others] = _check_factors("others", [others])
        refit = _needs_sampling(fit, refit)
        if imputations is None:
            imputations = 20 if refit else 100
        check_count("imputations", imputations, 5, 10_000)
        planned = _planned_end(design, end, data)
        lost = _last_rows(design, dropout is not None) & ~design.event
        if dropout is not None:
            lost &= _meet(design, "dropout", dropout, data)
        if (unknown := lost & np.isnan(planned)).any():
            raise DataError(f"end is missing in {name_rows(design.frame.index, unknown)}.")
        lost &= design.stop < planned * (1 - 1e-9)
        chosen, described = _choose_group(study, group, data)
        counts = [design.weights[lost & part].sum() for part in (chosen, ~chosen)]
        if counts[0] == 0:
            raise DataError(
                f"Among {described}, nobody is censored before the planned end of follow-up, so "
                f"there is nothing to impute. {counts[1]:,.0f} others are; see group= and end=."
            )

        imputer = Imputer.of(fit, lost, planned, chosen, imputations, study.seed("censoring"))
        sweep = _Sweep(study, imputer, others, refit)
        sweep.add(wanted)
        if factors is None and not sweep.crossings():
            sweep.add(_EXTREMES)
        if factors is None and (found := sweep.crossings()):
            low, _, high = found[0]
            sweep.add([float(f"{inner:.2g}") for inner in np.geomspace(low, high, 5)[1:-1]])

    order = sorted(sweep.outcomes) if factors is None else wanted
    outcomes = {f"factor {f:.10g}": sweep.outcomes[f].adding(factor=f) for f in order}
    tips = [tip for _, tip, _ in sweep.crossings()]
    who = f"the {counts[0]:,.0f} dropouts among {described}"
    findings = [f"The factor multiplies the hazard of {who}."]
    if tips:
        findings = [f"It tips when the hazard of {who} is multiplied by about {tips[0]:.2g}."]
    facts = {"Imputations": f"{len(imputer.hazards):,}"}
    if end is None and dropout is None:
        facts["Dropouts"] = "all who were censored before the longest follow-up"
        findings.append(
            "Everyone censored before the longest follow-up counts as a dropout, even if the "
            "study had closed; end= or dropout= tells those apart."
        )
    if counts[1]:
        facts["Other dropouts"] = f"{counts[1]:,.0f}, with a factor of {others:g}"
    title, tip = "Sensitivity to informative censoring", tips[0] if tips else None
    return study.result(title, outcomes, findings, facts=facts, tipping_point=tip)


class _Sweep:
    """The outcome of each factor tried so far."""

    def __init__(self, study: Study, imputer: Imputer, others: float, refit: bool) -> None:
        self._study, self._imputer, self._others, self._refit = study, imputer, others, refit
        self._found: dict[tuple[float, float], Analyses | Samples | Outcome] = {}
        self.outcomes: dict[float, Outcome] = {}

    def add(self, factors: Sequence[float]) -> None:
        pairs = [(1.0, 1.0), *((factor, self._others) for factor in factors)]
        jobs = {pair: self._job(pair) for pair in pairs if pair not in self._found}
        self._found |= self._study.run(jobs)
        self.outcomes |= {pair[0]: self._pool(self._found[pair]) for pair in pairs[1:]}

    def crossings(self) -> list[tuple[float, float, float]]:
        """Where the conclusion changes, the nearest to a factor of 1 first."""
        known = ({1.0: self._study.base} if self._others == 1 else {}) | self.outcomes
        factors = sorted(known)
        found = crossings(np.array(factors), self._study.margins([known[f] for f in factors]))
        return sorted(found, key=lambda crossing: abs(np.log(crossing[1])))

    def _job(self, pair: tuple[float, float]) -> Callable[[], Analyses | Samples]:
        fit = self._study.fit
        if self._refit and pair != (1, 1):
            refit = self._study.refit(f"factors {pair}", intervals=fit.cuts[1:-1])
            return partial(sample, self._imputer, pair, refit)
        # With refits a factor of 1 is needed only for its Cox fits, which no prior enters.
        priors, p = fit.problem.priors, len(fit.design.names)
        prior = np.zeros(p), np.eye(p)
        if not self._refit:
            mu, sigma = np.array([one.numbers for one in priors.coefficients]).T
            root = priors.combination / sigma[:, None]
            prior = np.linalg.solve(priors.combination, mu), root.T @ root
        return partial(analyse, self._imputer, pair, fit.cox.ties, prior)

    def _pool(self, found: Analyses | Samples | Outcome) -> Outcome:
        """Set a factor against a factor of 1, whose exact answer is the fit.

        Both have the same random numbers, so most of the imputations' noise cancels.
        """
        study, neutral = self._study, self._found[1.0, 1.0]
        if isinstance(found, Outcome):
            return found
        if isinstance(neutral, Outcome):
            return neutral
        assert isinstance(neutral, Analyses)
        fit, base = study.fit, study.base
        if isinstance(found, Samples):
            beta, method = np.concatenate(found.beta), "imputed and refitted"
            base, noisy = _worst_health(base, found.outcomes), found.beta.mean(axis=1)
        else:
            beta, method = pooled(fit.idata, "beta"), "imputed"
            shift, stretch = _movement(found.posterior, neutral.posterior)
            beta = beta + shift + (stretch - 1) * (beta - beta.mean(axis=0))
            noisy = found.posterior.centre - neutral.posterior.centre

        cox = fit.cox.summary()
        with np.errstate(invalid="ignore"):
            shift, stretch = _movement(found.cox, neutral.cox)
        coef, se = cox["coef"].to_numpy() + shift, cox["se"].to_numpy() * stretch
        return replace(
            base,
            posterior=summarise_ratios(beta, base.names, study.level)[POSTERIOR].to_numpy(),
            cox=wald_table(coef, se, base.names, study.level)[["hr", "lower", "upper"]].to_numpy(),
            method=method,
        ).adding(
            imputed_events=found.events - fit.design.weights @ fit.design.event,
            imputation_error=noisy.std(axis=0, ddof=1) / np.sqrt(len(noisy)),
        )


def _movement(after: Estimates, before: Estimates) -> tuple[np.ndarray, np.ndarray]:
    """The change in the pooled estimate, and the ratio of the pooled standard errors."""
    shift = (after.centre - before.centre).mean(axis=0)
    return shift, np.sqrt(after.total_variance / before.total_variance)


def _worst_health(base: Outcome, parts: list[Outcome]) -> Outcome:
    return replace(
        base,
        ess=min(part.ess for part in parts),
        r_hat=max(part.r_hat for part in parts),
        divergences=sum(part.divergences for part in parts),
        healthy=base.healthy and all(part.healthy for part in parts),
        note=next((part.note for part in parts if not part.healthy), ""),
    )


def _check_factors(option: str, factors: Any) -> list[float]:
    given = list(factors) if pd.api.types.is_list_like(factors) else [factors]
    if not given:
        raise OptionError(f"{option} needs at least one factor.")
    return list(dict.fromkeys(check_number(option, factor, above=0) for factor in given))


def _needs_sampling(fit: BayesFit, refit: bool | None) -> bool:
    needed = not fit.problem.priors.are_normal or bool(fit.cox.maximum.unbounded.any())
    if needed and refit is not None and not refit:
        raise OptionError(
            "refit=False needs Normal priors, given by mu and sigma, and finite Cox estimates."
        )
    return needed or bool(refit)


def _planned_end(design: Design, end: float | str | None, data: Any) -> np.ndarray:
    if end is None:
        entry = entry_times(design)
        planned = entry + (design.stop - entry).max()
    elif not isinstance(end, str):
        planned = np.full(design.n, check_number("end", end, above=0))
    else:
        if end in column_names(design.frame if data is None else data):
            time = Expression.of_column(end)
        else:
            time = read_expression("end, unless it is a positive time,", end, "planned_days")
        planned = evaluate(time, fitted_columns(design, data, time.columns)).to_numpy()
    # Nothing is known of the hazard after the longest follow-up.
    return np.minimum(planned, design.stop.max())


def _meet(design: Design, option: str, text: str, data: Any) -> np.ndarray:
    condition = read_expression(option, text, "arm == 1")
    return satisfy(condition, fitted_columns(design, data, condition.columns))


def _last_rows(design: Design, marked: bool) -> np.ndarray:
    """The rows that end a subject's follow-up, or that may if the user has `marked` dropouts."""
    if design.start is None:
        return np.ones(design.n, dtype=bool)
    if design.subject is not None:
        subjects = pd.DataFrame({"stop": design.stop, "event": design.event}).groupby(
            design.subject
        )
        last = subjects.transform("max")
        return (design.stop == last["stop"].to_numpy()) & ~last["event"].to_numpy()
    if not marked and design.guess_split():
        raise OptionError(
            "Rows start where others stop, so a censored row may not end its subject's "
            "follow-up. Fit with id=, or say which rows end in dropping out with dropout=."
        )
    return np.ones(design.n, dtype=bool)


def _choose_group(study: Study, group: str | None, data: Any) -> tuple[np.ndarray, str]:
    design = study.fit.design
    if isinstance(group, str) and group == "all":
        return np.ones(design.n, dtype=bool), "all subjects"
    if group is not None:
        return _meet(design, "group", group, data), f"those with {group}"
    label, column = study.label, design.x[:, study.place]
    if len(pd.unique(column)) == 2:
        value = "" if label.endswith("]") else f" = {column.max():g}"
        return column == column.max(), f"those with {label}{value}"
    median = np.quantile(column, 0.5, weights=design.weights, method="inverted_cdf")
    if median == column.max():
        return column == median, f"those with {label} = {median:g}"
    return column > median, f"those with {label} above {median:g}"
