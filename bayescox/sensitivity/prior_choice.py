"""How the estimate depends on the priors."""

from collections.abc import Mapping
from concurrent.futures import Executor

import numpy as np

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.priors import Prior
from bayescox.bayes.resolved_priors import ResolvedPriors, match_priors
from bayescox.classical.inference import normal_quantile
from bayescox.errors import OptionError, PriorError, check_number
from bayescox.sensitivity.outcomes import Outcome, tabulate
from bayescox.sensitivity.power_scaling import FEWEST_DRAWS, power_scale, read_power_scaling
from bayescox.sensitivity.prior_changes import by_normal_approximation, under_priors
from bayescox.sensitivity.result import BASE, Sensitivity, crossings, side
from bayescox.sensitivity.study import Study, check_scenarios

_EXAMPLE = '{"sceptical": {"age": bc.Prior("Normal", mu=0, sigma=0.01)}}'
_HOPED_FOR, _VAGUE = 1.5, 100.0
_SWEEP = np.array([8, 4, 2, 1.5, 1.2, 1, 1 / 1.2, 1 / 1.5, 1 / 2, 1 / 4])
# So many SDs from no effect, the prior that tips a result holds nine tenths of the information.
_STRONG = 6.2


def priors(
    fit: BayesFit,
    scenarios: Mapping[str, Mapping[str, Prior]] | None = None,
    *,
    term: str | None = None,
    hr: float | None = None,
    sweep: bool | None = None,
    power_scaling: bool | None = None,
    reweight: bool = True,
    level: float = 0.95,
    executor: Executor | None = None,
    progress: bool = True,
) -> Sensitivity:
    """The posterior under other priors, and how sceptical one must be to overturn the result.

    Existing draws are reweighted by Pareto-smoothed importance sampling if Pareto k is below
    0.7 and a fifth of the effective sample survives, in the bulk and beyond every limit. Other
    scenarios are refitted. The column `method` says which.

    Parameters
    ----------
    scenarios
        For each name, priors as `bc.fit` takes them; the others stay as in the fit. By default
        a vague, a sceptical and an enthusiastic prior for `term`.
    term
        The term or coefficient of interest. By default the first that a scenario gives a prior.
    hr
        The hoped-for hazard ratio per unit, which sets the sceptical and enthusiastic defaults.
        By default 1.5 or its inverse, on the estimate's side of 1, per SD or per contrast.
    sweep, power_scaling
        Whether to narrow a prior about no effect until the interval reaches 1, and whether to
        power-scale the fit's own priors (Kallioinen et al. 2024). Both are in `details`, and are
        on unless `scenarios` are given. The sweep's `tipping_point` is a prior SD. For a result
        over 6.2 SDs from no effect, with over 1,000 events, it uses a normal approximation.
    reweight
        False refits every scenario.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.fit("Surv(time, status == 2) ~ factor(sex)", bc.datasets.load("lung"), seed=1)
    >>> study = priors(fit, {"mild": {"sex": bc.Prior("Normal", mu=0, sigma=0.5)}})
    >>> study.table[["scenario", "hr", "method"]].round(1)
      scenario   hr      method
    0     base  0.6         fit
    1     mild  0.6  reweighted
    """
    sweep = scenarios is None if sweep is None else sweep
    with Study(fit, term, level, executor, progress) as study:
        if power_scaling is None:
            power_scaling = scenarios is None and len(fit.hazards) >= FEWEST_DRAWS
        facts = {}
        if scenarios is None:
            scenarios, term = _default_scenarios(study, hr), study.coefficient
            facts = {name: repr(given[term]) for name, given in scenarios.items()}
        elif hr is not None:
            raise OptionError("hr sets the default scenarios. Give either it or scenarios.")
        check_scenarios(scenarios, _EXAMPLE)
        targets, failures = _resolve(study, scenarios)
        if term is None:
            own = fit.problem.priors.given
            changed = {n for t in targets.values() for n, p in t.given.items() if p != own.get(n)}
            study.focus(next((name for name in fit.design.names if name in changed), None))

        found = under_priors(study, targets, reweight) | failures
        findings, details, tip = [], {}, None
        if sweep:
            swept = _sweep(study, reweight)
            named = {_name(sd): one for sd, one in swept.items()}
            details["sweep"] = tabulate({BASE: study.base} | named)
            tip, finding = _tipping_point(study, list(swept), list(swept.values()))
            findings.append(finding)
        if power_scaling:
            details["power_scaling"] = power_scale(fit)
            findings.append(read_power_scaling(details["power_scaling"]))
    outcomes = {name: found[name] for name in scenarios}
    title = "Sensitivity to the priors"
    return study.result(title, outcomes, findings, facts=facts, tipping_point=tip, details=details)


def _default_scenarios(study: Study, hr: float | None) -> dict[str, dict[str, Prior]]:
    scenarios: dict[str, dict[str, Prior]] = {"vague": {}, "sceptical": {}, "enthusiastic": {}}
    hr = None if hr is None else check_number("hr", hr, above=0)
    units = study.fit.problem.priors.unit[study.term.coefficients]
    for name, unit in zip(study.term.names, units, strict=True):
        direction = np.copysign(1, study.base.estimate(name)["coef"])
        hoped, per = (_HOPED_FOR**direction, unit) if hr is None else (hr, 1.0)
        scenarios["vague"][name] = Prior("Normal", sigma=_VAGUE / unit)
        scenarios["sceptical"][name] = Prior.sceptical(hoped, per=per)
        scenarios["enthusiastic"][name] = Prior.enthusiastic(hoped, per=per)
    return scenarios


def _resolve(
    study: Study, scenarios: Mapping[str, Mapping[str, Prior]]
) -> tuple[dict[str, ResolvedPriors], dict[str, Outcome]]:
    """The priors of each valid scenario, and the failure of each other. One must be valid."""
    targets, errors = {}, {}
    for name, given in scenarios.items():
        try:
            targets[name] = _with_priors(study.fit, given)
        except PriorError as error:
            errors[name] = error
    if not targets:
        raise next(iter(errors.values()))
    return targets, {name: study.failure(error) for name, error in errors.items()}


def _with_priors(fit: BayesFit, given: Mapping[str, Prior]) -> ResolvedPriors:
    # By coefficient, since a prior for a whole term would yield to one of the fit's.
    return fit.problem.resolve(fit.problem.priors.given | match_priors(fit.design, given))


def _spreads(study: Study) -> np.ndarray:
    """Prior SDs about the one that would just tip a normal likelihood."""
    coef, se = study.fit.cox.summary().loc[study.coefficient, ["coef", "se"]]
    if not np.isfinite(coef):
        coef, se = study.base.posterior[study.place, :2]
    excess = (coef / se / normal_quantile(study.level)) ** 2 - 1
    return _SWEEP * se / np.sqrt(max(excess, 0.05) if excess > 0 else 1)


def _name(spread: float) -> str:
    return f"sweep: SD {spread:.4g}"


def _sweep(study: Study, reweight: bool) -> dict[float, Outcome]:
    """The outcome at each SD, widest first, with narrower ones if the result has not tipped yet."""
    base = study.base.estimate(study.coefficient)
    # Such a posterior is as normal as its prior, and too far from the next for any reweighting.
    normal = abs(base["coef"]) > _STRONG * base["sd"] and study.is_nearly_normal[study.place]

    def under(spreads: np.ndarray) -> dict[float, Outcome]:
        if normal and reweight:
            found = by_normal_approximation(study, spreads)
        else:
            given = {_name(sd): {study.coefficient: Prior("Normal", sigma=sd)} for sd in spreads}
            targets = {name: _with_priors(study.fit, one) for name, one in given.items()}
            outcomes = under_priors(study, targets, reweight)
            found = [outcomes[_name(sd)] for sd in spreads]
        return {float(sd): one.adding(prior_sd=sd) for sd, one in zip(spreads, found, strict=True)}

    swept = under(_spreads(study))
    if side(base) != 0 and (study.margins(swept.values()) > 0).all():
        swept |= under(min(swept) / 1.5 ** np.arange(1, 9))
    return swept


def _tipping_point(
    study: Study, spreads: list[float], outcomes: list[Outcome]
) -> tuple[float | None, str]:
    if side(study.base.estimate(study.coefficient)) == 0:
        return None, "There is no effect for a sceptical prior to overturn."
    margins = study.margins(outcomes)
    if found := crossings(np.array(spreads[::-1]), margins[::-1]):
        tip = found[-1][1]
        reach = np.exp(normal_quantile(0.95) * tip)
        digits = max(2, 1 - int(np.floor(np.log10(reach - 1))))
        return tip, (
            f"It tips under a prior centred on no effect with an SD below about {tip:.2g}, which "
            f"puts 95% on hazard ratios from {1 / reach:.{digits}f} to {reach:.{digits}f}."
        )
    if np.isnan(margins).all():
        return None, "Every fit of the sweep failed."
    if np.nanmin(margins) > 0:
        return None, f"It survives a prior about no effect with an SD of only {spreads[-1]:.2g}."
    return None, f"It is overturned by a prior about no effect with an SD even of {spreads[0]:.2g}."
