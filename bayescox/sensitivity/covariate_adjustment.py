"""How the estimate depends on what it is adjusted for."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.classical.unadjusted import term_families
from bayescox.data.formula import Formula, Term, variable_name
from bayescox.errors import listing
from bayescox.sensitivity.outcomes import Outcome
from bayescox.sensitivity.refits import Model
from bayescox.sensitivity.result import Sensitivity, spell_ratio
from bayescox.sensitivity.study import Study

_MOST_REFITS = 20


def adjustment(
    fit: BayesFit,
    *,
    term: str | None = None,
    refit: bool | None = None,
    level: float = 0.95,
    executor: Executor | None = None,
    progress: bool = True,
) -> Sensitivity:
    """Refit with the exposure alone, and without each covariate in turn, on the same rows.

    The exposure is `term`, by default the first. A stratifying variable counts as a covariate;
    offsets stay. Terms that share a column, as in `age + I(age^2)`, go together, and those that
    share one with the exposure stay, since its coefficient would otherwise change meaning.

    With `refit=False` each smaller model gets a normal approximation instead of being sampled.
    That is the default only if there are over 20 of them, the priors are normal, and there are
    over 1,000 events and enough for every coefficient.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.fit("Surv(t, status) ~ Rx + logWBC", bc.datasets.load("leukemia"), seed=1)
    >>> adjustment(fit).table["scenario"].unique().tolist()
    ['base', 'crude', 'without logWBC']
    """
    with Study(fit, term, level, executor, progress) as study:
        formulas = _smaller_formulas(fit.design.formula, study.term.term)
        # Where two scenarios are one model, they must not differ by Monte Carlo error.
        jobs = {
            formula: study.refit(name, model=Model(formula, fit.design.frame))
            for name, formula in reversed(formulas.items())
            if formula != fit.design.formula
        }
        if refit is None:
            normal = study.is_nearly_normal.all() and fit.problem.priors.are_normal
            refit = len(jobs) <= _MOST_REFITS or not normal
        fitted = study.run({key: job if refit else job.approximated for key, job in jobs.items()})
    outcomes = {name: fitted.get(formula, study.base) for name, formula in formulas.items()}
    findings = _findings(study, outcomes, formulas["crude"])
    return study.result("Sensitivity to adjustment", outcomes, findings)


def _smaller_formulas(formula: Formula, exposure: Term) -> dict[str, Formula]:
    families = term_families(formula.terms)
    [own] = [family for family in families if exposure in family]
    formulas = {"crude": replace(formula, terms=tuple(own), strata=_strata_within(formula, own))}
    for family in families:
        if family is not own:
            rest = [term for term in formula.terms if term not in family]
            name = ", ".join(term.name for term in family)
            formulas[f"without {name}"] = formula.with_terms(rest)
    for variable in formula.strata:
        if variable not in _strata_within(formula, list(formula.terms)):
            others = tuple(other for other in formula.strata if other != variable)
            formulas[f"without strata({variable_name(variable)})"] = replace(formula, strata=others)
    return formulas


def _strata_within(formula: Formula, terms: list[Term]) -> tuple:
    """The stratifying variables that these terms interact with."""
    calls = [v for term in terms for v in term.variables if v.function == "strata"]
    used = [inner for call in calls for inner in call.arguments()[0]]
    return tuple(variable for variable in formula.strata if variable in used)


def _findings(study: Study, outcomes: dict[str, Outcome], crude: Formula) -> list[str]:
    estimates = {name: outcome.estimate(study.coefficient) for name, outcome in outcomes.items()}
    estimates = {name: one for name, one in estimates.items() if not np.isnan(one["coef"])}
    if crude == study.fit.design.formula:
        return ["The model has no covariate that can be dropped."]
    findings = []
    if "crude" in estimates:
        kept = [term.name for term in crude.terms if term != study.term.term]
        keeping = f", which keeps {listing(kept)}," * bool(kept)
        findings.append(
            f"The crude hazard ratio{keeping} is {spell_ratio(estimates.pop('crude'))}."
        )
    if estimates:
        base = study.base.estimate(study.coefficient)["coef"]
        changes = {name: one["coef"] - base for name, one in estimates.items()}
        name = max(changes, key=lambda name: abs(changes[name]))
        findings.append(
            f"Of single covariates, it changes most {name}: by {np.expm1(changes[name]):+.1%}."
        )
    return findings
