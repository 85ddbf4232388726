"""The highest log likelihood with some parameters held at zero, for many such choices at once.

Second derivatives cost far more than first, and the full model's are nearly those of each
restricted one. The searches therefore start from them and correct them as they go, by the BFGS
formula (Nocedal and Wright 2006, section 6.1).
"""

from collections.abc import Callable

import numpy as np

from bayescox.classical.newton import PRECISELY, Maximum, inverse

# The log likelihood and the score at each row of a matrix of parameters.
type Slopes = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

TOGETHER = 16
MAX_PASSES = 20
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
    (loglik, score), first = slopes(points), variance.copy()
    found, going = np.full(len(free), np.nan), np.isfinite(loglik)
    for _ in range(MAX_PASSES):
        step = np.einsum("kij,kj->ki", variance, score)
        length = np.einsum("ki,ki->k", step, score)
        # The corrections may have gone astray, so the full model's curvature must agree.
        left = np.maximum(np.abs(length), np.einsum("ki,kij,kj->k", score, first, score))
        found = np.where(going & (left < PRECISELY), loglik + length / 2, found)
        going &= left >= PRECISELY
        if not going.any():
            break
        points += step
        before, fall = loglik.copy(), score.copy()
        loglik[going], score[going] = slopes(points[going])
        fall -= score
        going &= np.isfinite(loglik) & (loglik >= before - 1e-12 * (1 + np.abs(before)))
        for k in np.flatnonzero(going):
            correct_variance(variance[k], step[k], fall[k])
    return found


def correct_variance(variance: np.ndarray, step: np.ndarray, fall: np.ndarray) -> None:
    """Make an inverse information agree with the `fall` in the score over a step."""
    implied, curvature = variance @ fall, step @ fall
    part = np.outer(step, (1 + fall @ implied / curvature) / 2 * step - implied) / curvature
    variance += part + part.T
