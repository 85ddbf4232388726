"""The area under a Kaplan-Meier curve: the mean time lived up to a horizon (Irwin 1949)."""

import numpy as np

from bayescox.classical.grouped import GroupCounts
from bayescox.classical.jackknife import jackknife_variance


def area_under(
    counts: GroupCounts, survival: np.ndarray, start: float, horizon: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's area from `start` to `horizon`, and its standard error.

    An event moves the area in proportion to the part of it that lies after the event.
    """
    sets, horizon = counts.sets, max(horizon, start)
    opening, closing = np.array([[span.start, span.stop - 1] for span in counts.spans]).T
    time = sets.time.clip(start, horizon)
    until = np.roll(time, -1)
    until[closing] = horizon
    steps = survival * (until - time)
    so_far = sets.running(steps)
    later = so_far[closing][sets.stratum] - so_far + steps
    if counts.robust:
        variance = jackknife_variance(counts, later * counts.jump)
    else:
        variance = sets.running(later**2 * counts.jump * counts.events / counts.at_risk)
    return time[opening] - start + so_far[closing], np.sqrt(variance[closing])
