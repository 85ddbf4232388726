"""The time at which a piecewise-constant hazard has added up to a given amount.

Predicted quantiles, replicated data and imputed follow-up all come from here. Numba's cache does
not see edits to a function in another file, so after changing one, clear its callers' caches.
"""

from typing import NamedTuple

import numba
import numpy as np

# They allocate nothing, and counting references to their arrays would take a fifth of their time.
_inlined = numba.njit(cache=True, forceinline=True, error_model="numpy", _nrt=False)  # type: ignore

type _Curves = tuple[np.ndarray, np.ndarray, np.ndarray]


class Draw(NamedTuple):
    """One draw's baseline `rate` in each cell, and its integral `so_far` when the cell opens.

    Interval k is in the period `period[k]`, whose last interval is `closing[k]`.
    """

    cuts: np.ndarray
    period: np.ndarray
    closing: np.ndarray
    rate: np.ndarray
    so_far: np.ndarray
    effects: np.ndarray


@_inlined
def time_at(
    level: float, curves: _Curves, line: int, first: int, last: int, guess: int
) -> tuple[float, int]:
    """When, and in which of the intervals `first` to `last`, a baseline's integral is `level`.

    `curves` are the cuts, and the rates and integrals so far of baselines, one to a `line`.
    The search starts from the interval `guess`, or with -1 has none.
    """
    (cuts, rate, so_far), k = curves, max(guess, first)
    if guess < 0:
        # Counting has no branch to mispredict, and unsigned positions need none either.
        for later in range(np.uint64(first + 1), np.uint64(last + 1)):
            k += so_far[line, later] < level
    else:
        while k > first and so_far[line, k] >= level:
            k -= 1
        while k < last and so_far[line, k + 1] < level:
            k += 1
    return cuts[k] + (level - so_far[line, k]) / rate[line, k], k


@_inlined
def endure(
    draw: Draw,
    stratum: int,
    risk: float,
    z: np.ndarray,
    start: tuple[float, int],
    stop: tuple[float, int],
    resistance: float,
) -> tuple[float, int, float]:
    """Follow one row until its hazard has used up its `resistance`, or else to its `stop`.

    `start` and `stop` are each a time and its interval. Returns the same for where the row got
    to, and the resistance left, which is negative if it ran out.
    """
    cuts, rate, so_far = curves = draw.cuts, draw.rate, draw.so_far
    (time, k), (end, last), s = start, stop, stratum
    # Period by period, since the hazard ratio is constant within one.
    while time < end:
        log_factor = 0.0
        for j in range(len(z)):
            log_factor += z[j] * draw.effects[draw.period[k], j]
        factor = risk * np.exp(log_factor) if len(z) else risk
        high = min(last, draw.closing[k])
        until = min(end, cuts[high + 1])
        before = so_far[s, k] + rate[s, k] * (time - cuts[k])
        spent = factor * (so_far[s, high] + rate[s, high] * (until - cuts[high]) - before)
        if spent > resistance:
            at, k = time_at(before + resistance / factor, curves, s, k, high, -1)
            return min(max(at, time), until), k, -1.0
        time, k, resistance = until, high + 1, resistance - spent
    return end, last, resistance
