"""Posterior hazard ratios beside the exact Cox fit, and the reasons for any gap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescox.bayes.bayes_fit import BayesFit, check_bayes_fit
from bayescox.bayes.draws import pooled
from bayescox.bayes.outliers import extreme_value
from bayescox.bayes.profile import Profile
from bayescox.classical.newton import maximise
from bayescox.display import Block, Printable, format_level, format_ratios, with_references
from bayescox.errors import listing, series

NEGLIGIBLE_GAP = 0.25
_FEW_INTERVALS = 10


@dataclass(frozen=True, eq=False, repr=False)
class CoxComparison(Printable):
    """What `compare_with_cox` found: a `table`, and its `reading` in plain words."""

    fit: BayesFit
    level: float
    table: pd.DataFrame

    @property
    def reading(self) -> str:
        """In words, whether the posterior agrees with the Cox fit, and why where it does not."""
        table, sentences = self.table, []
        if table.empty:
            return "The model has no coefficients to compare."
        infinite = table["gap"].isna()
        apart = table["gap"].abs() >= NEGLIGIBLE_GAP
        agree = ~(infinite | apart)
        if agree.any():
            which = "every hazard ratio" if agree.all() else listing(table.index[agree])
            sentences.append(
                f"The posterior agrees with the Cox fit on {which}: the largest gap is "
                f"{table['gap'][agree].abs().max():.2f} standard errors."
            )
        causes = _causes(table[apart], self.fit)
        for cause, gaps in table["gap"][apart].groupby(np.array(causes), sort=False):
            sentences.append(f"{_describe_gaps(gaps)}, mainly because {cause}.")
        if len(narrow := table.index[(table["sd_ratio"] < 0.8) & ~infinite]):
            sentences.append(f"The prior makes the interval narrower for {listing(narrow)}.")
        if infinite.any():
            sentences.append(
                f"The Cox estimate is infinite for {listing(table.index[infinite])}, so there is "
                "no gap to measure; the prior sets one end of the posterior interval."
            )
        if smooth := self.fit.problem.likelihood.varying.smooth_terms:
            sentences.append(
                f"For {listing(smooth)} the posterior is the effect averaged over event times, and "
                "the Cox fit holds the effect constant."
            )
        return " ".join(sentences)

    def _describe(self) -> tuple[str, Sequence[Block]]:
        table, references = self.table, self.fit.design.encoding.references
        level = format_level(self.level)
        ratios = pd.DataFrame(index=table.index)
        for side, heading in (("bayes", "posterior"), ("cox", "Cox")):
            ratios[f"{heading} HR ({level})"] = format_ratios(table, f"{side}_")
        ratios["cox_p"] = table["cox_p"]
        gaps = table[["gap", "gap_baseline", "gap_prior", "gap_shape", "gap_mcse"]].round(3)
        return "Posterior hazard ratios beside the Cox fit", [
            self.fit.design.facts(),
            with_references(ratios, references, slice(2)),
            "Posterior mean less Cox estimate, in Cox standard errors, and its parts:",
            gaps + 0.0,
            self.reading,
            *self.fit.health.problems,
        ]


def compare_with_cox(fit: BayesFit, *, level: float = 0.95) -> CoxComparison:
    """Set the posterior beside the exact Cox fit, and split the gap between them.

    `gap` is the posterior mean less the Cox estimate, in Cox standard errors. It is the sum of

    - `gap_baseline`: the maximum-likelihood estimate with a piecewise baseline, less Cox's;
    - `gap_prior`: the posterior mode, less that estimate (`gap_smoothing` is the part of this
      that the random-walk priors cause, and the coefficients' priors cause the rest);
    - `gap_shape`: the posterior mean, less the mode.

    `gap_mcse` is the Monte Carlo error of `gap` and `gap_shape`, and `sd_ratio` is the posterior
    SD over the Cox standard error. Gaps are missing where the Cox estimate is infinite.

    Examples
    --------
    >>> import bayescox as bc
    >>> lung = bc.datasets.load("lung")
    >>> fit = bc.fit("Surv(time, status == 2) ~ age + factor(sex)", lung, seed=1)
    >>> compare_with_cox(fit).reading[:60]
    'The posterior agrees with the Cox fit on every hazard ratio:'
    """
    check_bayes_fit(fit)
    bayes, cox = fit.summary(level), fit.cox.summary(level)
    piecewise, smoothed = _without_coefficient_priors(fit)
    mode, se = fit.approximation.mode, cox["se"].where(np.isfinite(cox["se"]))
    table = pd.DataFrame(
        {
            **{f"bayes_{column}": bayes[column] for column in ("hr", "lower", "upper")},
            **{f"cox_{column}": cox[column] for column in ("hr", "lower", "upper", "p")},
            "gap": (bayes["coef"] - cox["coef"]) / se,
            "gap_baseline": (piecewise - cox["coef"]) / se,
            "gap_prior": (mode - piecewise) / se,
            "gap_shape": (bayes["coef"] - mode) / se,
            "gap_smoothing": (smoothed - piecewise) / se,
            "gap_mcse": bayes["sd"] / np.sqrt(bayes["ess"]) / se,
            "sd_ratio": bayes["sd"] / se,
        }
    )
    return CoxComparison(fit, level, table)


def _without_coefficient_priors(fit: BayesFit) -> tuple[np.ndarray, np.ndarray]:
    """The best coefficients with a free baseline, and with the walks' priors alone."""
    at, p = fit.approximation, len(fit.design.names)
    problem = fit.problem
    piecewise = maximise(
        problem.likelihood.with_free_baseline, problem.default_mode, problem.priors.unit
    )
    precision = np.diag(np.append(np.zeros(p), at.tv_precision))
    start = np.append(problem.default_mode, at.parameters[p:])
    smoothed = Profile(problem, at.scale).maximise(start, precision, 0 * start)
    return piecewise.parameters, smoothed.parameters[:p]


def _describe_gaps(gaps: pd.Series) -> str:
    (name, first), *others = gaps.items()
    parts = [f"{abs(first):.2f} standard errors {_side(first)} the Cox estimate for {name!r}"]
    parts += [f"{abs(gap):.2f} {_side(gap)} for {n!r}" for n, gap in others]
    return f"The posterior mean is {series(parts)}"


def _side(gap: float) -> str:
    return "above" if gap > 0 else "below"


def _causes(gaps: pd.DataFrame, fit: BayesFit) -> list[str]:
    if gaps.empty:
        return []
    mean = pooled(fit.idata, "beta").mean(axis=0)
    outlier = extreme_value(fit.cox, fit.problem.likelihood, mean)
    return [_cause(row, fit, outlier) for _, row in gaps.iterrows()]


def _cause(row: pd.Series, fit: BayesFit, outlier: str) -> str:
    baseline = (
        "the piecewise baseline only approximates Cox's; more intervals help unless times are "
        "coarsely rounded"
    )
    if fit.design.has_split_follow_up:
        baseline = (
            "the Cox fit reads changing covariates only at event times, while the posterior uses "
            "all the time at risk; more intervals do not close that gap"
        )
        if len(fit.cuts) <= _FEW_INTERVALS:
            baseline = f"the piecewise baseline has few intervals, or because {baseline}"
    if fit.cox.ties == "efron" and (fit.design.weights != 1).any():
        baseline += ", or the Cox fit takes a weighted row as one tied event, not as several"
    smoothing = "the smoothing prior ties neighbouring intervals together"
    if "baseline_level" in fit.priors:
        smoothing += ", or your baseline_level prior, for covariates of zero, pulls it there"
    priors = "the coefficients' priors pull it there"
    causes = {
        baseline: row["gap_baseline"],
        smoothing: row["gap_smoothing"],
        priors: row["gap_prior"] - row["gap_smoothing"],
        "the posterior is skewed, so its mean is not at its peak": row["gap_shape"],
    }
    if abs(row["gap"]) < 2 * row["gap_mcse"]:
        return "there are too few draws to place the mean"
    cause = max(causes, key=lambda reason: causes[reason] * row["gap"])
    return outlier if outlier and cause != priors else cause
