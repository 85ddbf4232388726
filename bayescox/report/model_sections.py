"""The sections on the model: its hazard ratios, their constancy, the sampler and the methods."""

from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from bayescox import plot
from bayescox.checks.proportional_hazards import VARIES, ProportionalHazardsCheck
from bayescox.classical.cox_fit import CoxFit
from bayescox.data.design import Design
from bayescox.display import format_level, format_number, format_p, with_references
from bayescox.errors import series
from bayescox.report.blocks import Block, Facts, Table, Text, draw, or_reason
from bayescox.report.findings import spell_probability
from bayescox.report.run import StudyResult
from bayescox.report.tables import format_table

_SIGNIFICANT = 0.05
_MOST_CUTS = 40
_MOST_PANELS = 6
_GAPS = {
    "gap": "Gap",
    "gap_baseline": "From the baseline",
    "gap_prior": "From the priors",
    "gap_shape": "From the posterior's shape",
    "gap_mcse": "Monte Carlo error",
}


def hazard_ratios(result: StudyResult) -> Iterator[Block]:
    """The posterior beside the Cox fit, and the parts of the gap between them."""
    comparison, fit, level = result.comparison, result.fit, format_level(result.study.level)
    yield Text(comparison.reading)
    if comparison.table.empty:
        return
    cells = format_table(comparison.table).iloc[:, :3]
    cells.columns = [
        f"Posterior HR ({level} credible interval)",
        f"Cox HR ({level} confidence interval)",
        "Cox p",
    ]
    cells.insert(
        1, "Probability that HR\xa0>\xa01", fit.summary()["prob_above_1"].map(spell_probability)
    )
    cells = with_references(cells, fit.design.encoding.references)
    yield Table(cells, "Coefficient", marked=[str(result.coefficient)])
    yield Text(
        "A hazard ratio (HR) above 1 means that the event comes sooner. It is for one more unit "
        "of a number, or for a level against its reference, with the other covariates held fixed.",
        "note",
    )
    caption = f"Posterior medians and Cox estimates, with {level} intervals; dashes mark no effect."
    yield from draw(caption, plot.forest, comparison)
    gaps = comparison.table[list(_GAPS)].map(lambda gap: "" if pd.isna(gap) else f"{gap:z.3f}")
    fold = "The posterior mean less the Cox estimate, in Cox standard errors, and its parts"
    yield Table(gaps.rename(columns=_GAPS), "Coefficient", fold=fold)


def proportional_hazards(result: StudyResult) -> Iterator[Block]:
    """Both checks; or the classical one, and why there is no other."""
    if result.coefficient is None:
        yield Text("The model has no covariates to test.")
        return
    check, cox = result.proportional_hazards, result.fit.cox
    if check is not None:
        yield from _both_checks(check)
    elif reason := result.failures.get("proportional_hazards"):
        yield Text(f"The Bayesian check could not be made. {reason}", "caution")
    else:
        yield Text("The study turns the Bayesian check off, so this is the classical test alone.")
    transform = (result.study.proportional_hazards or {}).get("transform", "km") if check else "km"
    yield from or_reason("There is no Schoenfeld test.", _schoenfeld, cox, transform, bool(check))
    names = list(result.fit.design.names if check is None else check.by_coefficient.index)
    caption = "Each hazard ratio over time, beside its constant estimate. Bands are pointwise."
    level = result.study.level if check is None else check.level
    options = {"time_unit": result.study.time_unit, "transform": transform, "level": level}
    # A figure cannot break across printed pages, so each has a few panels.
    for first in range(0, len(names), _MOST_PANELS):
        chosen = names[first : first + _MOST_PANELS]
        yield from draw(caption, plot.proportional_hazards, check or cox, chosen, **options)


def _both_checks(check: ProportionalHazardsCheck) -> Iterator[Block]:
    table, level = check.table, format_level(check.level)
    yield from map(Text, check.paragraphs())
    for problem in check.smooth_fit.health.problems:
        yield Text(f"In the refit for this check: {problem}", "caution")
    cells = {
        "Schoenfeld p": table["schoenfeld_p"].map(format_p),
        "Bayesian p": table["bayes_p"].map(format_p),
        "Probability that it varies": table["prob_varying"].map(spell_probability),
        "Verdict": table["verdict"],
    }
    yield Table(pd.DataFrame(cells), "Term", marked=list(table.index[table["verdict"] == VARIES]))
    yield Text(
        "The Schoenfeld test looks for a trend. The Bayesian check also sees an effect that rises "
        "and falls; its p is how often a constant effect would give evidence so strong.",
        "note",
    )
    ratios = format_table(check.by_coefficient).iloc[:, :2]
    ratios.columns = [f"HR in the {third} third ({level} interval)" for third in ("first", "last")]
    yield Table(ratios, "Coefficient", fold="Hazard ratios over the early and the late events")


def _schoenfeld(cox: CoxFit, transform: str, folded: bool) -> Iterator[Block]:
    tests = cox.schoenfeld_test(transform)
    cells = format_table(tests).set_axis(["Chi-square", "df", "p"], axis=1)
    marked = list(tests.index[tests["p"] < _SIGNIFICANT])
    yield Table(cells, "Term", marked, fold="The Schoenfeld tests in full" * folded)
    if overall := format_p(tests["p"].iloc[-1]):
        yield Text(f"The Schoenfeld p for all terms at once (GLOBAL) is {overall}.", "note")
    if tests["p"].isna().any():
        yield Text(
            "A term has no Schoenfeld test if its estimate is infinite, the events are too few, "
            "or the model already has that trend.",
            "note",
        )


def sampler_health(result: StudyResult) -> Iterator[Block]:
    """Whether the draws can be trusted."""
    health = result.fit.health
    if health.ok:
        yield Text("Every check passed, so the draws describe the posterior well.")
    for problem in health.problems:
        yield Text(f"A check failed. {problem}", "caution")
    facts = {
        "Draws": f"{health.draws:,} in each of {health.chains} chains",
        "Divergences": f"{health.divergences:,}",
        "Largest R-hat": format_number(health.r_hat),
        "Smallest effective sample size": f"{health.ess:,.0f}",
    }
    if health.expansion_error:
        facts["Large data"] = (
            f"{health.exact_rows:,} rows entered the sampler exactly and the rest as a summary, "
            f"which moves a posterior mean by at most {health.expansion_error:.2g} SD"
        )
    yield Facts(facts)


def methods(result: StudyResult) -> Iterator[Block]:
    """A paragraph for a paper, and every choice that is needed to repeat the analysis."""
    fit, check = result.fit, result.proportional_hazards
    cuts = fit.cuts
    strata = " in each stratum" * bool(fit.design.formula.strata)
    sentences = [
        "We fitted a Bayesian Cox model, with a baseline hazard that is constant within each of "
        f"{len(cuts) - 1} intervals{strata} and whose log follows a random walk with a learned "
        "scale.",
        f"Tied times were treated by {fit.cox.ties.capitalize()}'s method, here and in the "
        "classical Cox model that was fitted to the same rows by partial likelihood.",
        _time_at_risk(fit.design),
        "Rows with a missing value were left out." * bool(fit.design.dropped.rows),
        f"The No-U-Turn sampler made {fit.health.draws:,} draws in each of {fit.health.chains} "
        f"chains, from seed {fit.seed}.",
        f"Hazard ratios are posterior medians with {format_level(result.study.level)} equal-tailed "
        "credible intervals, and Cox intervals are Wald's.",
    ]
    if check is not None:
        sentences.append(
            "Proportional hazards were checked by Schoenfeld score tests, and by a refit with a "
            f"random walk in every coefficient; a change within a factor of {check.margin:g}, "
            "per SD of a measurement, was taken not to matter."
        )
    software = [f"{name} {version(name)}" for name in ("bayescox", "pymc", "nutpie", "arviz")]
    sentences.append(f"The software was {series(software)}.")
    yield Text(" ".join(filter(None, sentences)))

    shown = [f"{cut:.6g}" for cut in cuts]
    if len(shown) > _MOST_CUTS:
        shown = [*shown[: _MOST_CUTS // 2], "…", *shown[-_MOST_CUTS // 2 :]]
    yield Facts(
        {
            "Formula": str(fit.design.formula),
            "Ends of the intervals": ", ".join(shown),
            "Seed": str(fit.seed),
        }
    )
    yield Text(
        "The priors were as follows. A coefficient's is on its log hazard ratio, and those of the "
        "baseline are for the scale of its walk and the level of its log."
    )
    yield Facts(fit.problem.describe_priors())


def _time_at_risk(design: Design) -> str:
    if design.start is None:
        return ""
    if design.subject is None and design.has_split_follow_up:
        return "Each row was at risk only from its start to its stop."
    if design.has_split_follow_up:
        return "Follow-up was split into start/stop rows, between which covariates could change."
    return "Subjects were at risk only from their time of entry (left truncation)."
