"""Random walks over time, and the coordinates in which their posterior is nearly independent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Walk:
    """A curve that is `steps @ path`, where step k has the prior SD `scale * step_sd[k]`.

    The steps' variances add up to less than `scale ** 2` however many there are, and the curve
    averages zero.
    """

    step_sd: np.ndarray
    path: np.ndarray

    @classmethod
    def over(cls, duration: np.ndarray, share: np.ndarray) -> "Walk":
        """The walk between spans that last these parts of its clock, centred with these weights."""
        count = len(duration)
        climbed = np.triu(np.ones((count - 1, count)), k=1)
        return cls(
            np.sqrt((duration[:-1] + duration[1:]) / 2), climbed - (climbed @ share)[:, None]
        )

    def with_trends(self, curves: np.ndarray) -> "Walk":
        """This walk plus each row of `curves`, times a normal factor whose SD is the scale."""
        rises, sd = np.diff(curves) / self.step_sd, self.step_sd
        _, size, axes = np.linalg.svd(rises, full_matrices=False)
        stretch = (axes.T * (np.sqrt(1 + size**2) - 1)) @ axes
        return Walk(sd, self.path + (stretch * sd / sd[:, None]) @ self.path)

    def with_drift(self) -> "Walk":
        """This walk with half of its variance moved into a straight line on its clock."""
        clock = np.append(0, np.cumsum(self.step_sd**2))
        return Walk(self.step_sd, self.with_trends(clock[None]).path / np.sqrt(2))

    @cached_property
    def penalty(self) -> np.ndarray:
        """The steps' prior precisions when the scale is 1."""
        return self.step_sd**-2


@dataclass(frozen=True, eq=False)
class WalkPosterior:
    """A Gaussian approximation to a batch of walks, for any value of their scales.

    Walk b is `basis[b] @ u[b]`. Given its scale s the entries of `u[b]` are independent, with
    precision `1 - q + q / s^2` and mean `pull / precision`. They are centred where the data
    rule and non-centred where the prior does, each as it needs. `coupling` is how much `pull`
    falls per unit of the parameters that come before this batch, and `scale_of` says which
    scale each walk has.
    """

    basis: np.ndarray
    q: np.ndarray
    pull: np.ndarray
    coupling: np.ndarray
    scale_of: np.ndarray

    @classmethod
    def around(
        cls,
        mode: np.ndarray,
        curvature: np.ndarray,
        penalty: np.ndarray,
        scales: np.ndarray,
        scale_of: np.ndarray,
        cross: np.ndarray,
    ) -> "WalkPosterior":
        """From the mode at these scales, and the information there apart from the penalty.

        `cross` is the information between the walks and the earlier parameters.
        """
        both = curvature + np.diag(penalty)
        whiten = np.linalg.inv(np.linalg.cholesky(both)).mT
        q, rotation = np.linalg.eigh(whiten.mT @ (penalty[:, None] * whiten))
        q, basis = np.clip(q, 0, 1), whiten @ rotation
        u = np.matvec(basis.mT @ both, mode)
        return cls(basis, q, u * _precision(q, scales[scale_of, None]), basis.mT @ cross, scale_of)

    def log_evidence(self, scales: np.ndarray, which: int, steps: int) -> np.ndarray:
        """The log marginal likelihood of each scale, for the walks that share scale `which`."""
        members = self.scale_of == which
        q, pull = self.q[members].ravel(), self.pull[members].ravel()
        precisions = _precision(q, scales[:, None])
        fit = (pull**2 / precisions - np.log(precisions)).sum(axis=1) / 2
        return fit - steps * len(self.q[members]) * np.log(scales)


def _precision(q: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return 1 - q + q / scale**2
