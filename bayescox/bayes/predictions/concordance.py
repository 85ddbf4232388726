"""The posterior of Harrell's concordance.

With the subjects held fixed, concordance barely depends on the coefficients, and with a single
covariate only on its sign. Its variance is therefore that between draws, plus the mean over draws
of the sampling variance that the Cox fit reports.
"""

from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from bayescox.bayes.draws import median_and_interval
from bayescox.bayes.predictions.answers import Form
from bayescox.classical.concordance import Concordance, concordance_over
from bayescox.errors import check_level

if TYPE_CHECKING:
    from bayescox.bayes.predictions.methods import Predictions

_FEWEST_DRAWS = 10
# Or this many, if the concordance is so many SEs from a half and they agree within so many SEs.
_FIRST_DRAWS, _CLEAR, _AGREEING = 3, 10, 0.15
# Each draw ranks the rows once in each period, at a fixed cost worth this many more rows.
_OVERHEAD = 1_000
_RANKED_ROWS = 3_000_000
# Keeps these random numbers apart from others that start from the fit's seed.
_STREAM = 2


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorConcordance(Concordance):
    """Each of `draws` is the nearest ranked draw's concordance, plus a sampling error.

    That error is normal on the logit scale.
    """

    draws: xr.DataArray

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """One row: `estimate se lower upper`."""
        check_level(level)
        _, lower, upper = median_and_interval(self.draws.to_numpy().ravel(), level)
        columns = {"estimate": self.estimate, "se": self.se, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, ["concordance"])


def concordance(fit: "Predictions", form: Form) -> PosteriorConcordance:
    """The mean over evenly spaced draws, of which large data need, and get, only a few."""
    design, sets, grid = fit.design, fit.cox.risk_data.sets, fit.problem.grid
    period = grid.period[grid.interval_of(sets.time)]
    periods = {m: sets.restrict(period == m)[0] for m in np.unique(period)}
    cost = sum(len(during.row) + _OVERHEAD for during in periods.values())
    affordable = _RANKED_ROWS // cost
    hazards = fit.hazards.thinned(max(affordable, _FEWEST_DRAWS))
    x, z, offset = hazards.centred(design)

    def of_draw(beta: np.ndarray, effects: np.ndarray) -> Concordance:
        constant = x @ beta + offset
        scores = ((one, constant[one.row] + z[one.row] @ effects[m]) for m, one in periods.items())
        return concordance_over(design, scores, copies=True)

    ranked = []
    for draw in map(of_draw, hazards.beta, hazards.effects):
        ranked.append(astuple(draw))
        if len(ranked) == max(affordable, _FIRST_DRAWS):
            spread = np.std([one[0] for one in ranked], ddof=1)
            if spread < _AGREEING * draw.se and abs(draw.estimate - 0.5) > _CLEAR * draw.se:
                break
    estimate, se, *pairs = np.transpose(ranked)
    total_se = np.sqrt(np.mean(se**2) + estimate.var())
    nearest = np.linspace(0, len(ranked) - 1, len(fit.hazards)).round().astype(int)
    centre = np.clip(estimate, 1e-12, 1 - 1e-12)[nearest]
    errors = np.random.default_rng([fit.seed, _STREAM]).normal(size=len(centre)) * se[nearest]
    values = special.expit(special.logit(centre) + errors / (centre * (1 - centre)))
    concordant, discordant, tied = map(float, np.mean(pairs, axis=1))
    labelled = form.draws("concordance", {}, [values])
    return PosteriorConcordance(
        float(estimate.mean()), float(total_se), concordant, discordant, tied, labelled
    )
