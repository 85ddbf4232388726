"""Means over a population, draw by draw, with the population's own sampling uncertainty.

That uncertainty comes from the Bayesian bootstrap (Rubin 1981): each draw weights the people by
its own Dirichlet vector.

A large population is averaged in full only at the posterior mean. Each batch of draws then takes
a fresh random sample of m people to find how far it lies from that mean, and shrinks its
Dirichlet weights until they vary as those of the whole population would. This is unbiased, and
adds to the posterior variance a share of about (strata + coefficients) / m at most: 5%.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescox.bayes.hazards import Hazards
from bayescox.bayes.integrals import Integrals, Quantity
from bayescox.bayes.predictions.histories import Histories
from bayescox.bayes.row_blocks import in_blocks
from bayescox.classical.adjusted_survival import population_rows
from bayescox.data.design import Design, Profiles
from bayescox.data.prediction_times import first_entry
from bayescox.errors import DataError, OptionError

if TYPE_CHECKING:
    from bayescox.bayes.predictions.methods import Predictions

SAMPLE_SIZE = 1_000
_SAMPLE_PER_PARAMETER = 20
_BATCH = 64
# Merging log risks this close moves a mean survival by less than 4e-7.
_RISK_STEP = 0.003
# Keeps these random numbers apart from others that start from the fit's seed.
_STREAM = 1


@dataclass(frozen=True, eq=False)
class Population:
    """Distinct rows, how many people each stands for, and whether those people are a sample."""

    frame: pd.DataFrame
    counts: np.ndarray
    bootstrap: bool

    @classmethod
    def of(
        cls, design: Design, newdata: Any, weights: Any, bootstrap: Any, fixed: set[str]
    ) -> "Population":
        """The fitted subjects or `newdata`, without the columns that will be `fixed`."""
        if bootstrap not in (True, False, None):
            raise OptionError(f"bootstrap must be True, False or None, not {bootstrap!r}.")
        bootstrap = newdata is None if bootstrap is None else bool(bootstrap)
        frame, counts = population_rows(design, newdata, fixed, weights)
        if len(frame) == 0:
            raise DataError("The new data have no rows.")
        if bootstrap and (counts % 1 != 0).any():
            raise DataError(
                f"The weights in {weights!r} are not whole numbers, so they do not say how large "
                "the sample is. Give counts of people, or leave out bootstrap=True."
            )
        frame = frame[[name for name in design.formula.predictor_columns if name not in fixed]]
        # Sorted hashes also make each person's random weights independent of the rows' order.
        keys = np.zeros(len(frame))
        if len(frame.columns):
            keys = pd.util.hash_pandas_object(frame, index=False).to_numpy()
        _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
        return cls(frame.iloc[first], np.bincount(kind, counts), bootstrap)

    def means(
        self, fit: "Predictions", groups: Sequence[Profiles], quantity: Quantity, times: np.ndarray
    ) -> np.ndarray:
        """Groups by times by draws: the mean of a quantity, where each group encodes `frame`.

        Groups share their random weights, and so do calls with other quantities or times.
        """
        hazards, entry = fit.hazards, first_entry(fit.design)
        share, everyone = self.counts / self.counts.sum(), np.arange(len(self.counts))
        parameters = len(fit.design.strata) + len(fit.design.names)
        size = max(SAMPLE_SIZE, _SAMPLE_PER_PARAMETER * parameters)
        rng = np.random.default_rng([fit.seed, _STREAM])

        def mean(integrals: Integrals, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
            chosen = (_take(group, rows) for group in groups)
            return np.array([_sum(integrals, g, weights, quantity, times) for g in chosen])

        if sampled := len(everyone) > size:
            typical, running = hazards.mean(), np.cumsum(share)
            centre = Integrals(typical, entry)
            whole = np.array(
                [_sum(centre, *_merged(typical, g, share), quantity, times) for g in groups]
            )
        means = np.empty((len(groups), len(times), len(hazards)))
        for low in range(0, len(hazards), _BATCH):
            batch = slice(low, low + _BATCH)
            rows, counts, correction = everyone, self.counts, 0.0
            if sampled:
                rows, counts = np.searchsorted(running[:-1], rng.random(size)), np.ones(size)
                correction = whole - mean(centre, rows, counts[:, None] / size)
            draws = hazards.take(batch)
            weights = self._weights(counts, len(draws), rng)
            means[:, :, batch] = mean(Integrals(draws, entry), rows, weights) + correction
        return means

    def _weights(self, counts: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
        """Rows by draws: the shares of rows that stand for `counts` of the population's people."""
        even = np.repeat(counts[:, None] / counts.sum(), draws, axis=1)
        if not self.bootstrap:
            return even
        shrink = np.sqrt(counts.sum() / self.counts.sum())
        return even + shrink * (rng.dirichlet(counts, draws).T - even)


def _take(group: Profiles, rows: np.ndarray | slice) -> Profiles:
    return Profiles._make(field[rows] for field in group)


def _merged(hazards: Hazards, group: Profiles, share: np.ndarray) -> tuple[Profiles, np.ndarray]:
    """Fewer rows, and their shares, that have the same mean curve in this one draw."""
    if hazards.effects.size:
        return group, share[:, None]
    log_risk = group.x @ hazards.beta[0] + group.offset
    step = np.rint((log_risk - log_risk.min()) / _RISK_STEP).astype(np.int64)
    key = step * hazards.baseline.shape[1] + group.stratum
    _, first, kind = np.unique(key, return_index=True, return_inverse=True)
    total, rows = np.bincount(kind, share), _take(group, first)
    to_mean = np.bincount(kind, share * log_risk) / total - log_risk[first]
    return rows._replace(offset=rows.offset + to_mean), total[:, None]


def _sum(
    integrals: Integrals,
    group: Profiles,
    weights: np.ndarray,
    quantity: Quantity,
    times: np.ndarray,
) -> np.ndarray:
    total = np.zeros((len(times), weights.shape[1]))
    for part in in_blocks(len(weights), total.size):
        people = Histories.fixed(_take(group, part))
        total += np.einsum("itd,id->td", quantity(integrals, people, times), weights[part])
    return total
