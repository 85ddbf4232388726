"""Drawing from the posterior, and drawing again when a check of the draws fails."""

import math
import secrets
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from bayescox.bayes.approximation import Approximation
from bayescox.bayes.compiled import compile_once
from bayescox.bayes.coordinates import coordinate_data, dimension
from bayescox.bayes.expansion import SampledRows, is_worth_expanding, rank_rows, skew_terms
from bayescox.bayes.hazards import Hazards
from bayescox.bayes.health import Health
from bayescox.bayes.likelihood import RiskTotals
from bayescox.bayes.model import coordinates, model_data
from bayescox.bayes.problem import Problem
from bayescox.bayes.run import Run, draw_shapes, run_sampler
from bayescox.errors import OptionError, check_count

MAX_STORED_VALUES = 500_000_000
_TARGETS = (0.8, 0.95, 0.99)
_THINNINGS = (1, 2, 4)
_CHECKED_DRAWS = 64
_TRIAL_DRAWS = 8
# Rows times terms: up to here the third-order term is too cheap to try doing without it.
_CHEAP_SKEW = 1e9


@dataclass(frozen=True)
class Settings:
    """How to sample."""

    draws: int
    chains: int
    seed: int
    target_accept: float | None
    exact: bool = False

    @classmethod
    def of(
        cls, draws: int, chains: int, seed: int | None, target: float | None, exact: bool = False
    ) -> "Settings":
        check_count("draws", draws, 10, 1_000_000)
        check_count("chains", chains, 1, 64)
        seed = secrets.randbelow(2**31) if seed is None else seed
        check_count("seed", seed, 0, 2**63 - 1)
        if not (target is None or (isinstance(target, float) and 0 < target < 1)):
            raise OptionError(f"target_accept must be between 0 and 1, not {target!r}.")
        return cls(int(draws), int(chains), int(seed), target, bool(exact))

    @property
    def monte_carlo_error(self) -> float:
        """That of a posterior mean from as many independent draws, in posterior SDs."""
        return (self.draws * self.chains) ** -0.5


def sample(
    problem: Problem, approximation: Approximation, settings: Settings, progress: bool
) -> tuple[xr.DataTree, Health]:
    """The groups `posterior` and `sample_stats`, and their diagnostics.

    A run whose expansion was too coarse is repeated with more rows exact. One with divergences
    is repeated with smaller steps, unless the user set `target_accept`. One that has not mixed is
    repeated at greater length, and thinned to the draws asked for.
    """
    labels = coordinates(problem)
    size = sum(map(math.prod, draw_shapes(labels).values()))
    if size * settings.draws * settings.chains > MAX_STORED_VALUES:
        raise OptionError(
            f"Draws times parameters ({size:,}) is above the limit of {MAX_STORED_VALUES:,}. "
            "Ask for fewer draws or intervals."
        )
    data = model_data(problem) | coordinate_data(problem, approximation)
    compiled = compile_once(problem, data, progress)
    choice = _RowChoice(problem, approximation, settings)
    targets = list(_TARGETS if settings.target_accept is None else [settings.target_accept])
    thinnings = list(_THINNINGS)
    while True:
        model = compiled.bind(data | choice.rows.as_data(), dimension(approximation), size)
        run = Run(settings.draws, settings.chains, settings.seed, targets[0], thinnings[0])
        idata = run_sampler(model, run, labels, progress)
        error = choice.check(idata)
        if not error <= settings.monte_carlo_error:
            continue
        idata["sample_stats"].attrs |= {
            "exact_rows": len(choice.rows),
            "expansion_order": 3 if len(choice.rows.rest.skew) else 2,
            "expansion_error": error,
        }
        health = Health.of(idata)
        remedies = targets if health.divergences else thinnings
        if health.ok or len(remedies) == 1:
            return idata, health
        remedies.pop(0)


def sampled_log_likelihood(
    problem: Problem, approximation: Approximation, idata: xr.DataTree
) -> np.ndarray:
    """Each draw's log likelihood as the sampler saw it: on large data, expanded."""
    likelihood, used = problem.likelihood, idata["sample_stats"].attrs
    rows = SampledRows.all(likelihood)
    if used["exact_rows"] < len(rows):
        order, _ = rank_rows(likelihood, approximation.slopes, approximation.slope_covariance)
        exact, skewed = order[: used["exact_rows"]], used["expansion_order"] == 3
        rows = SampledRows.some(likelihood, approximation.slopes, exact, skewed)
    return rows.log_likelihood(likelihood, Hazards.of(likelihood, idata))


class _RowChoice:
    """Which `rows` the sampler sees exactly."""

    def __init__(self, problem: Problem, approximation: Approximation, settings: Settings) -> None:
        self._likelihood, self._approximation = problem.likelihood, approximation
        self._allowed = settings.monte_carlo_error
        self.rows = self._every = SampledRows.all(problem.likelihood)
        self._skewed = skew_terms(problem.likelihood) * problem.design.n <= _CHEAP_SKEW
        if not settings.exact and is_worth_expanding(problem.likelihood, 0, False):
            self._keep(self._ranking[1])
        if self.rows is not self._every and not self._skewed:
            # A trial costs far less than a run that fails its check.
            self._refine_for(self._rough_draws(settings.seed))

    @cached_property
    def _ranking(self) -> tuple[np.ndarray, int]:
        return rank_rows(
            self._likelihood, self._approximation.slopes, self._approximation.slope_covariance
        )

    def _keep(self, count: int) -> None:
        self.rows = self._every
        if is_worth_expanding(self._likelihood, count, self._skewed):
            exact, slopes = self._ranking[0][:count], self._approximation.slopes
            self.rows = SampledRows.some(self._likelihood, slopes, exact, self._skewed)

    def _refine(self) -> None:
        count = len(self.rows)
        if not self._skewed and is_worth_expanding(self._likelihood, count, True):
            self._skewed = True
        else:
            count *= 3
        self._keep(count)

    def check(self, idata: xr.DataTree) -> float:
        """The SD, over these draws, of the expansion's error in the log likelihood.

        It bounds the bias of any posterior mean, in posterior SDs. If it is too large, `rows`
        is refined until it would not have been.
        """
        if self.rows is self._every:
            return 0.0
        return self._refine_for(Hazards.of(self._likelihood, idata).thinned(_CHECKED_DRAWS))

    def _rough_draws(self, seed: int) -> Hazards:
        """A few draws of the slopes from the Gaussian approximation, at one baseline."""
        likelihood, rough = self._likelihood, self._approximation
        slopes = np.random.default_rng(seed).multivariate_normal(
            rough.slopes, rough.slope_covariance, _TRIAL_DRAWS, "ignore", method="eigh"
        )
        beta, effects = (part.copy() for part in np.hsplit(slopes, [len(likelihood.x)]))
        effects = effects.reshape(_TRIAL_DRAWS, *likelihood.z_over_events.shape)
        hazard = np.maximum(RiskTotals(likelihood, rough.slopes).rough_hazard, 1e-300)
        return Hazards(likelihood, beta, effects, np.array([np.log(hazard)] * _TRIAL_DRAWS))

    def _refine_for(self, draws: Hazards) -> float:
        """The error at these draws before any refinement."""
        exact = self._every.log_likelihood(self._likelihood, draws)

        def error() -> float:
            with np.errstate(all="ignore"):
                return float(np.std(self.rows.log_likelihood(self._likelihood, draws) - exact))

        found = error()
        if not found <= self._allowed:
            while self.rows is not self._every and not error() <= 0.7 * self._allowed:
                self._refine()
        return found
