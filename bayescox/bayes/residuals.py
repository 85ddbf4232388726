"""Residuals that set observed against expected events, with their posterior intervals."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescox.bayes.draws import median_and_interval
from bayescox.bayes.exposure import time_at_risk
from bayescox.bayes.integrals import Integrals
from bayescox.bayes.row_blocks import rows_of, sums_in_blocks
from bayescox.classical.residuals import FROM_COUNTS
from bayescox.errors import OptionError, check_choice, check_level

if TYPE_CHECKING:
    from bayescox.bayes.bayes_fit import BayesFit


def residuals(fit: "BayesFit", kind: str, by_subject: bool, level: float) -> pd.DataFrame:
    """Each row's or subject's residual, as the Cox fit defines it: `residual lower upper`.

    The expected number of events is the hazard integrated over the time at risk (Therneau and
    Grambsch 2000), and `residual` uses its posterior mean. Nothing is multiplied by the weight.
    Above 5,000 rows 1,000 draws are used, which places that mean within about 3% of a posterior SD.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.fit("Surv(time, status == 2) ~ age + sex", bc.datasets.load("lung"), seed=1)
    >>> list(fit.residuals("cox_snell").columns), len(fit.residuals())
    (['residual', 'lower', 'upper'], 228)
    """
    check_choice("kind", kind, FROM_COUNTS)
    check_level(level)
    design = fit.design
    unit, index = np.arange(design.n), design.frame.index
    if by_subject:
        if design.subject is None:
            raise OptionError("by_subject=True needs a fit with id=.")
        unit, index = design.subject, design.subject_labels
    hazards = fit.hazards.for_rows(design.n)
    integrals, (start, stop) = (
        Integrals(hazards),
        time_at_risk(design, fit.problem.grid, fit.cox.ties),
    )

    def expected(rows: np.ndarray) -> np.ndarray:
        return integrals.between(rows_of(design, rows), start[rows], stop[rows])[:, 0]

    summaries = [
        [block.mean(axis=1), *median_and_interval(block.T, level)[1:]]
        for block in sums_in_blocks(unit, len(hazards), expected)
    ]
    # Every kind rises or falls with the expected number, so the ends of its interval carry over.
    residual, *ends = FROM_COUNTS[kind](np.bincount(unit, design.event), np.hstack(summaries))
    columns = {"residual": residual, "lower": np.minimum(*ends), "upper": np.maximum(*ends)}
    return pd.DataFrame(columns, index)
