"""The highest log likelihood with some parameters held at zero, for many such choices at once.

The full model's second derivatives are nearly those of each restricted one, so the searches start
from them.
"""

import numpy as np

from bayescox.classical.newton import PRECISELY, Maximum, inverse
from bayescox.classical.searches import MAX_PASSES, TOGETHER, Searches, Slopes

# A curvature that changed more than this on the way to the maximum may change as much again.
_STEADY = 100


def restricted_logliks(slopes: Slopes, best: Maximum, free: np.ndarray) -> np.ndarray:
    """The maximum over the parameters that each row of `free` marks.

    It is missing where the likelihood is too far from quadratic, and needs Newton's method.
    """
    found = np.full(len(free), np.nan)
    if len(free) and _is_steady(best):
        for low in range(0, len(free), TOGETHER):
            with np.errstate(all="ignore"):
                found[low : low + TOGETHER] = _climb(slopes, best, free[low : low + TOGETHER])
    return found


def _is_steady(best: Maximum) -> bool:
    """Whether the information at the maximum is a guide to that at other points."""
    if best.unbounded.any():
        return False
    change = np.linalg.eigvals(inverse(best.start_information) @ best.at.information).real
    return bool(((change > 1 / _STEADY) & (change < _STEADY)).all())


def _climb(slopes: Slopes, best: Maximum, free: np.ndarray) -> np.ndarray:
    information = best.at.information
    variance = np.zeros((len(free), *information.shape))
    for own, kept in zip(variance, free, strict=True):
        own[np.ix_(kept, kept)] = inverse(information[np.ix_(kept, kept)])
    # Start where the full model's quadratic approximation peaks once the others are held at 0.
    points = variance @ (information @ best.parameters)
    searches, first = Searches(slopes, points, *slopes(points), variance), variance.copy()
    found, going = np.full(len(free), np.nan), np.isfinite(searches.loglik)
    for _ in range(MAX_PASSES):
        step, score, before = searches.climb, searches.score, searches.loglik.copy()
        length = np.einsum("ki,ki->k", step, score)
        # The corrections may have gone astray, so the full model's curvature must agree.
        left = np.maximum(np.abs(length), np.einsum("ki,kij,kj->k", score, first, score))
        found = np.where(going & (left < PRECISELY), before + length / 2, found)
        going &= left >= PRECISELY
        if not going.any():
            break
        searches.move(step, going)
        after = searches.loglik
        going &= np.isfinite(after) & (after >= before - 1e-12 * (1 + np.abs(before)))
    return found
