"""Everything that defines one posterior, before any sampling."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescox.bayes.grid import Grid, Intervals, choose_grid
from bayescox.bayes.level import Level
from bayescox.bayes.likelihood import Likelihood
from bayescox.bayes.orthogonal import Orthogonal, orthogonalise
from bayescox.bayes.outliers import check_in_range
from bayescox.bayes.priors import Prior
from bayescox.bayes.resolved_priors import Priors, ResolvedPriors, priors_that_apply, resolve_priors
from bayescox.bayes.walks import Walk
from bayescox.classical.cox import fit_cox
from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.newton import ROUGHLY, Evaluation, maximise
from bayescox.data.design import Design
from bayescox.errors import DataError, OptionError, check_choice

# In scales of the walk: the SDs of a trend's whole rise in time, and of its slope in log time.
_GOMPERTZ, _WEIBULL = 4, 1


@dataclass(frozen=True, eq=False)
class Problem:
    """A design with its Cox fit, its likelihood on a grid, and its priors."""

    cox: CoxFit
    likelihood: Likelihood
    orthogonal: Orthogonal
    priors: ResolvedPriors
    intervals: Intervals

    @classmethod
    def of(cls, design: Design, priors: Priors, intervals: Intervals, ties: str) -> "Problem":
        if ties in ("exact", "marginal"):
            raise OptionError(f'ties="{ties}" is for bc.coxph; bc.fit takes "efron" or "breslow".')
        check_choice("ties", ties, ("efron", "breslow"))
        _check_independent(design)
        grid = choose_grid(design, intervals)
        if grid.period[-1] == 0 and any(t.form.kind != "constant" for t in design.formula.terms):
            raise OptionError(
                "A change over time needs events in more than one interval of the baseline. Use "
                "more intervals if the event times allow it, and any breaks within the follow-up."
            )
        cox = fit_cox(design, ties)
        likelihood = Likelihood.of(design, grid, ties)
        check_in_range(cox, likelihood)
        orthogonal = orthogonalise(cox)
        return cls(cox, likelihood, orthogonal, resolve_priors(cox, orthogonal, priors), intervals)

    def on(self, design: Design) -> "Problem":
        """The same choices for other rows or terms, keeping the user's priors that still apply."""
        kept = priors_that_apply(design, self.priors.given)
        return Problem.of(design, kept, self.intervals, self.cox.ties)

    def resolve(self, priors: Priors) -> ResolvedPriors:
        """Other priors for this model, with defaults for the rest."""
        return resolve_priors(self.cox, self.orthogonal, priors)

    def with_priors(self, priors: Priors) -> "Problem":
        """The same problem under other priors, with nothing else worked out again."""
        other = replace(self, priors=self.resolve(priors))
        vars(other)["default_mode"] = self.default_mode
        if other.priors.others.get("baseline_level") == self.priors.others.get("baseline_level"):
            vars(other)["level"] = self.level
        return other

    def describe_priors(self) -> dict[str, str]:
        """Each prior in words, with the one that the data set for the baseline's level."""
        described, level = self.priors.describe(), self.level
        anchored = Prior("Normal", mu=level.mu, sigma=level.sigma)
        described.setdefault("baseline_level", f"{anchored}, default, at the crude rate")
        return described

    @property
    def design(self) -> Design:
        return self.cox.design

    @property
    def grid(self) -> Grid:
        return self.likelihood.grid

    @cached_property
    def default_mode(self) -> np.ndarray:
        """The best coefficients under the default priors, with a free baseline: always finite."""
        cox, precision = self.cox.maximum, self.priors.default_precision

        def posterior(beta: np.ndarray) -> Evaluation:
            return self.likelihood.with_free_baseline(beta).with_prior(beta, precision)

        start = cox.parameters * (not cox.unbounded.any())
        return maximise(posterior, start, self.priors.unit, tolerance=ROUGHLY).parameters

    @cached_property
    def level(self) -> Level:
        if "baseline_level" in self.priors.others:
            return Level.at_zero(self.likelihood, self.priors.others["baseline_level"])
        return Level.of_average_subject(self.design, self.likelihood, self.default_mode)

    @cached_property
    def baseline_walk(self) -> Walk:
        """Its clock lets the curve move far across a long plateau, and near the start.

        Where the risk set starts small, as on the age scale, the early hazard is an extrapolation.
        A plain walk would hold it level, so this one also gets trends in time and in its log.
        """
        width = self.grid.width
        equal, elapsed = np.full(len(width), 1 / len(width)), np.cumsum(width)
        log_time = np.append(1, np.diff(np.log(elapsed)))
        clock = 0.25 * equal + 0.3 * width / elapsed[-1] + 0.45 * log_time / log_time.sum()
        walk = Walk.over(clock, equal)
        if self.design.start is None or "baseline_level" in self.priors.others:
            return walk
        at_risk = self.likelihood.person_time / width
        late = 1 - at_risk[0] / at_risk.max()
        middle = self.grid.cuts[1:] - width / 2
        trends = [_GOMPERTZ * middle / elapsed[-1], _WEIBULL * np.log(middle)]
        return walk.with_trends(late * np.array(trends))

    @cached_property
    def tv_walk(self) -> Walk:
        """Timed and centred by events, so a smooth term's coefficient is its average effect.

        Effects that change mostly drift one way, so the walk favours that shape.
        """
        share = self.likelihood.varying.event_share
        return Walk.over(np.maximum(share, 0.01 / len(share)), share).with_drift()

    @property
    def tv_unit(self) -> np.ndarray:
        """The change in each smooth column that its walk is the log hazard ratio for."""
        varying = self.likelihood.varying
        return self.priors.unit[varying.source[: len(varying.smooth_term)]]

    @property
    def steps_to_effects(self) -> np.ndarray:
        """The matrix from the steps of the smooth columns' walks to the effects in each period."""
        (periods, q), smooth = self.likelihood.z_over_events.shape, len(self.tv_unit)
        walks = np.einsum("km,jc->mjck", self.tv_walk.path, np.eye(q, smooth) / self.tv_unit)
        return walks.reshape(periods * q, smooth * (periods - 1))


def _check_independent(design: Design) -> None:
    narrow = "the posterior treats rows as independent counts, so it would be too narrow"
    if design.cluster is not None:
        raise OptionError(
            f"bc.fit cannot honour cluster(): {narrow}. "
            "Use bc.coxph for robust errors, or strata()."
        )
    if design.has_fractional_weights:
        raise DataError(
            f"The weights in {design.weights_column!r} are not whole numbers: {narrow}. "
            "Use bc.coxph for robust errors."
        )
    if design.has_recurrent_events:
        raise DataError(
            f"Some values of {design.id_column!r} have several events: {narrow}. Use bc.coxph for "
            "robust errors, or keep each subject's first event."
        )
