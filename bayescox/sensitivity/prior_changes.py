"""Posteriors under other priors: reweighted where the draws allow, refitted, or approximated."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.draws import pooled
from bayescox.bayes.priors import Prior
from bayescox.bayes.resolved_priors import ResolvedPriors
from bayescox.sensitivity.outcomes import Outcome, normal_posterior
from bayescox.sensitivity.refits import Refit
from bayescox.sensitivity.reweighting import Source, efficiency
from bayescox.sensitivity.study import Study

_PROBES = np.concatenate([-np.geomspace(1e-8, 1e4, 100), np.geomspace(1e-8, 1e4, 100)])
# In posterior SDs.
_NEGLIGIBLE = 0.005


class Posterior:
    """Draws of the parameters that have priors, and the priors that they were drawn under."""

    def __init__(self, fit: BayesFit, outcome: Outcome, level: float) -> None:
        self.source = Source(outcome, pooled(fit.idata, "beta"), level)
        self._priors = priors = fit.problem.priors
        self._beta = pooled(fit.idata, "beta")
        self._scales = {name: pooled(fit.idata, name) for name in priors.others if "scale" in name}

    def log_weights(self, target: ResolvedPriors) -> np.ndarray:
        """The log of the `target` priors over these; all minus infinity if out of reach.

        The likelihood and the walks are the same on both sides, and so cancel.
        """
        own, total = self._priors, np.zeros(len(self._beta))
        # A prior for the level also changes whose hazard the walk describes.
        if target.others.get("baseline_level") != own.others.get("baseline_level"):
            return total - np.inf
        for j, (new, old) in enumerate(zip(target.coefficients, own.coefficients, strict=True)):
            rows = np.array([target.combination[j], own.combination[j]])
            if new != old or (rows[0] != rows[1]).any():
                total += _log_ratio(new, old, *(rows @ self._beta.T))
        for name, draws in self._scales.items():
            if target.others[name] != own.others[name]:
                ratios = _log_ratio(target.others[name], own.others[name], draws, draws)
                total += ratios.reshape(len(total), -1).sum(axis=1)
        return total


def _log_ratio(new: Prior, old: Prior, at_new: np.ndarray, at_old: np.ndarray) -> np.ndarray:
    if not old.is_normal:
        # No weight can bring back values that the old prior ruled out, and Pareto k cannot tell.
        marks = np.concatenate([[], *map(np.ravel, [*new.numbers, *old.numbers])])
        marks = marks[np.isfinite(marks)]
        probes = np.concatenate([_PROBES, marks * (1 - 1e-6), marks * (1 + 1e-6)])
        if (np.isfinite(new.logp(probes)) & ~np.isfinite(old.logp(probes))).any():
            return np.full(at_new.shape, -np.inf)
    return new.logp(at_new) - old.logp(at_old)


def _refitted(refit: Refit) -> Posterior:
    fit = refit.fit()
    return Posterior(fit, Outcome.of(fit, "refit", refit.level), refit.level)


def under_priors(
    study: Study, targets: Mapping[str, ResolvedPriors], reweight: bool
) -> dict[str, Outcome]:
    """Each scenario's outcome.

    The draws of a refit serve in turn for the scenarios near it, so a dense sweep needs few. Which
    are refitted depends on the scenarios alone, never on the executor.
    """
    if not reweight:
        return study.run(
            {
                name: study.refit(name, inherited=t.given, unchanged=study.fit.problem)
                for name, t in targets.items()
            }
        )
    study.expect(len(targets))
    base = study.fit.problem.priors.given
    sources = {"": Posterior(study.fit, study.base, study.level)}
    outcomes: dict[str, Outcome] = {}
    reach, batch = dict.fromkeys(targets, 0.0), 1
    while True:
        waiting = len(reach)
        for origin, posterior in sources.items():
            for name in list(reach):
                log_weights = posterior.log_weights(targets[name])
                reach[name] = max(reach[name], efficiency(log_weights))
                if outcome := posterior.source.reweight(log_weights):
                    outcomes[name] = outcome.noting(f"From the refit of {origin!r}." * bool(origin))
                    del reach[name]
                    study.advance()
        if not reach:
            return {name: outcomes[name] for name in targets}
        # When refits stop serving others, make more at once, so as to keep an executor busy.
        batch = 2 * batch if len(reach) == waiting and "" not in sources else 1
        groups: dict[frozenset[str], list[str]] = {}
        for name in sorted(reach, key=lambda name: (reach[name], name)):
            changed = (key for key, prior in targets[name].given.items() if prior != base.get(key))
            groups.setdefault(frozenset(changed), []).append(name)
        chosen = [name for group in groups.values() for name in _spread(group, batch)]
        refits = {
            name: study.refit(name, inherited=targets[name].given, unchanged=study.fit.problem)
            for name in chosen
        }
        jobs = {name: partial(_refitted, refit) for name, refit in refits.items()}
        sources = {}
        for name, found in study.run(jobs, expected=True).items():
            outcomes[name] = found if isinstance(found, Outcome) else found.source.outcome
            if isinstance(found, Posterior) and outcomes[name].healthy:
                sources[name] = found
            del reach[name]


def by_normal_approximation(study: Study, spreads: np.ndarray) -> list[Outcome]:
    """The coefficient of interest under priors about no effect, with ever smaller SDs.

    Each outcome comes from the mode and its curvature. The normal likelihood that these imply
    serves for the next priors too, until the mode has moved far enough for skewness to matter.
    """
    outcomes: list[Outcome] = []
    while len(outcomes) < len(spreads):
        rest, problem = spreads[len(outcomes) :], study.fit.problem
        prior = {study.coefficient: Prior("Normal", sigma=rest[0])}
        refit = study.refit("", priors=prior, unchanged=problem)
        found = study.run({"": refit.approximated})[""]
        found = found.only(found.names == study.coefficient)
        mode, sd = found.posterior[0, :2]
        sds = (sd**-2 - rest[0] ** -2 + rest**-2) ** -0.5
        modes, se = mode * (sds / sd) ** 2, study.base.estimate(study.coefficient)["sd"]
        moved = np.abs(modes - mode) / se
        close = study.skewness[study.place] * moved * (moved / 2 + 1) * sds / se < _NEGLIGIBLE
        posteriors = normal_posterior(modes, sds, study.level)[1:]
        near = posteriors[np.logical_and.accumulate(close[1:])]
        outcomes += [found, *(replace(found, posterior=one[None]) for one in near)]
    return outcomes


def _spread(names: list[str], count: int) -> list[str]:
    """The middle name of each of `count` equal runs."""
    runs = np.array_split(np.arange(len(names)), min(count, len(names)))
    return [names[run[len(run) // 2]] for run in runs]
