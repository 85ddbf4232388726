"""Residuals of a Cox fit, and the robust variance that is built from them.

The definitions are those of Therneau and Grambsch (2000), and of Collett (2015) for Cox-Snell.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from bayescox.classical.partial_likelihood import expected_by_row
from bayescox.classical.robust import score_variance
from bayescox.classical.sums import sum_by
from bayescox.classical.ties import JOINT
from bayescox.errors import OptionError, check_choice

if TYPE_CHECKING:
    from bayescox.classical.cox_fit import CoxFit


def _surplus(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    # Quicker than a subtraction that converts its operand piece by piece.
    surplus = np.broadcast_to(observed, expected.shape).astype(float)
    surplus -= expected
    return surplus


# Each of these is a function of the observed and the expected number of events.
FROM_COUNTS = {
    "martingale": _surplus,
    "deviance": lambda observed, expected: (
        np.sign(observed - expected) * np.sqrt(2 * np.abs(special.kl_div(observed * 1.0, expected)))
    ),
    "cox_snell": lambda observed, expected: expected.copy(),
    "modified_cox_snell": lambda observed, expected: expected + (observed == 0),
}
_BLOCK_ROWS = 2048
_BY_EVENT = ("schoenfeld", "scaled_schoenfeld")
KINDS = (*FROM_COUNTS, "score", "dfbeta", *_BY_EVENT)


def residuals(fit: "CoxFit", kind: str, by_subject: bool) -> pd.Series | pd.DataFrame:
    """The residuals of one kind, labelled as the data's rows or subjects are."""
    check_choice("kind", kind, KINDS)
    design = fit.design
    if by_subject and (design.subject is None or kind in _BY_EVENT):
        raise OptionError(
            "by_subject=True needs a fit with id=, and does not apply to Schoenfeld residuals, "
            "which belong to events."
        )
    index = design.frame.index[design.event] if kind in _BY_EVENT else design.frame.index
    if kind in FROM_COUNTS:
        parts = [design.event.view(np.int8), expected(fit)]
    else:
        check_has_scores(fit, f"residuals({kind!r})")
        parts = [_BY_COEFFICIENT[kind](fit)]
    if by_subject and design.subject is not None:
        index = design.subject_labels
        parts = [sum_by(design.subject, part, design.n_subjects) for part in parts]
    if kind in FROM_COUNTS:
        return pd.Series(FROM_COUNTS[kind](*parts), index, name=kind, copy=False)
    [values] = parts
    if kind in ("dfbeta", "scaled_schoenfeld"):
        values[:, fit.maximum.unbounded != 0] = np.nan
    return pd.DataFrame(values, index, design.names, copy=False)


def check_has_scores(fit: "CoxFit", request: str) -> None:
    """Refuse to share out the score among events when the likelihood takes each tie whole."""
    if fit.ties in JOINT and len(fit.risk_data.sets.ties):
        raise OptionError(
            f"{request} is not offered with ties={fit.ties!r}, whose likelihood has one term for "
            'a whole tie and none for each event. Fit with ties="efron".'
        )


def expected(fit: "CoxFit") -> np.ndarray:
    """Each row's expected number of events. The array may be the fit's own."""
    if fit.kept_expected is not None:
        return fit.kept_expected
    return expected_by_row(fit.moments(), fit.n)


def score(fit: "CoxFit") -> np.ndarray:
    """Each row's share of the score, before its weight."""
    blocks = (block.sets.per_row(block.score_residuals(), fit.n) for block in fit.moments())
    total = next(blocks)
    for block in blocks:
        total += block
    return total


def dfbeta(fit: "CoxFit") -> np.ndarray:
    """To first order, how much each row adds to each coefficient."""
    values = score(fit)
    for low in range(0, fit.n, _BLOCK_ROWS):
        rows = slice(low, low + _BLOCK_ROWS)
        values[rows] = values[rows] @ fit.model_variance * fit.design.weights[rows, None]
    return values


def schoenfeld(fit: "CoxFit") -> np.ndarray:
    """For each event, in the data's order, its covariates less those expected of the risk set."""
    place = np.cumsum(fit.design.event) - 1
    values = np.empty((fit.n_events, len(fit.design.names)))
    for block in fit.moments():
        values[place[block.sets.row[block.sets.events]]] = block.schoenfeld_residuals()
    return values


def scaled_schoenfeld(fit: "CoxFit") -> np.ndarray:
    """Values whose mean near a time estimates the coefficients at that time."""
    return fit.maximum.parameters + schoenfeld(fit) @ (fit.n_events * fit.model_variance)


_BY_COEFFICIENT = {kind.__name__: kind for kind in (score, dfbeta, schoenfeld, scaled_schoenfeld)}


def sandwich(fit: "CoxFit") -> np.ndarray:
    """The robust variance of Lin and Wei (1989), over clusters, or else subjects, or else rows."""
    return score_variance(fit.design, dfbeta(fit))
