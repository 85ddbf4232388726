"""Newton's method for the log likelihoods of this library, which may have no finite maximum."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

_MAX_ITERATIONS = 100
_MAX_HALVINGS = 40
# The squared length of the next step in standard errors; one more step is then taken.
PRECISELY = 1e-9
ROUGHLY = 0.1
# A step, or a parameter's part in a direction, that is more than numerical error.
_NOTICEABLE = 1e-5
# Shares of the curvature at the start: what is as good as none, and what is rounding error.
_FLAT, _ROUNDING = 1e-9, 1e-15


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A log likelihood, its gradient, and minus its matrix of second derivatives."""

    loglik: float
    score: np.ndarray
    information: np.ndarray

    @classmethod
    def total(cls, parts: Iterable["Evaluation"]) -> "Evaluation":
        return reduce(operator.add, parts)

    def __add__(self, other: "Evaluation") -> "Evaluation":
        loglik, score = self.loglik + other.loglik, self.score + other.score
        return Evaluation(loglik, score, self.information + other.information)

    def through(self, matrix: np.ndarray) -> "Evaluation":
        """The derivatives in v, where this is a function of `matrix @ v`."""
        return Evaluation(self.loglik, self.score @ matrix, matrix.T @ self.information @ matrix)

    def with_prior(self, deviation: np.ndarray, precision: np.ndarray) -> "Evaluation":
        """With a Gaussian log prior added, at this `deviation` from its mean."""
        pull = precision @ deviation
        loglik = self.loglik - pull @ deviation / 2
        return Evaluation(loglik, self.score - pull, self.information + precision)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.loglik + self.score.sum() + self.information.sum()))


@dataclass(frozen=True, eq=False)
class Maximum:
    """Where the search ended, and where it began."""

    parameters: np.ndarray
    at: Evaluation
    start: np.ndarray
    start_information: np.ndarray
    spread: np.ndarray

    @property
    def unbounded(self) -> np.ndarray:
        """+1 or -1 for a parameter that runs to infinity, and 0 for the others."""
        return np.sign(self.escape)

    @cached_property
    def escape(self) -> np.ndarray:
        """A direction in which the likelihood rises for ever; zeros at a finite maximum.

        The axes are those along which the curvature has changed most and least since the start.
        One leads to infinity if its steps do not shrink, or if it has become flat: one long step
        can land where slope and curvature are both rounding error. The direction is the way
        travelled along such axes. The last step may point anywhere, and a parameter's own sign
        may be that of its finite part.
        """
        root = _inverse_root(self.start_information)
        curvature, rotation = np.linalg.eigh(root.T @ self.at.information @ root)
        axes, curvature = root @ rotation, np.maximum(np.abs(curvature), _ROUNDING)
        travelled = np.linalg.solve(axes, self.parameters - self.start)
        step = np.abs(self.at.score @ axes / curvature)
        moving = (np.abs(axes) * step * self.spread[:, None] > _NOTICEABLE).any(axis=0)
        # One row among a million has hardly any spread, so its step is judged by the way so far.
        moving |= (curvature < 0.1) & (step > 1e-3 * np.abs(travelled))
        # An outlier's curvature also vanishes, but leaves an estimate with a standard error.
        flat = (curvature < _FLAT) & (curvature * travelled**2 < 1e-4)
        endless = axes * (moving | flat)
        part = np.linalg.norm(endless, axis=1) / np.linalg.norm(axes, axis=1)
        return np.where(part > _NOTICEABLE, endless @ travelled, 0)

    @property
    def estimate(self) -> np.ndarray:
        """The parameters, with infinities where the likelihood has no finite maximum."""
        return np.where(self.unbounded == 0, self.parameters, np.copysign(np.inf, self.unbounded))


def inverse(information: np.ndarray) -> np.ndarray:
    """The inverse of an information matrix, whatever the units of its parameters.

    Negative curvature counts as positive, so that a Newton step always leads uphill.
    """
    root = _inverse_root(information)
    return root @ root.T


def _inverse_root(information: np.ndarray) -> np.ndarray:
    unit = np.sqrt(np.maximum(np.abs(information.diagonal()), 1e-300))
    values, vectors = np.linalg.eigh(information / unit / unit[:, None])
    return vectors / unit[:, None] / np.sqrt(np.maximum(np.abs(values), _ROUNDING))


def maximise(
    evaluate: Callable[[np.ndarray], Evaluation],
    start: np.ndarray,
    spread: np.ndarray,
    at: Evaluation | None = None,
    tolerance: float = PRECISELY,
) -> Maximum:
    """Climb from `start`, halving any step that overflows or loses height.

    `spread` is the typical size of what each parameter multiplies. At a finite maximum the steps
    shrink to nothing; towards an infinite one they stay near 1 / spread while the gain vanishes.
    `at` is the evaluation at `start`, if the caller has it.
    """
    parameters, at = start, at or evaluate(start)
    first, step = at.information, inverse(at.information) @ at.score
    # Where the likelihood has become flat, rounding error must not be divided by zero.
    floor = _ROUNDING * np.diag(np.abs(first.diagonal()))
    iterations, converged = 0, len(start) == 0
    while not converged and iterations < _MAX_ITERATIONS:
        converged = step @ at.score < tolerance
        for halvings in range(_MAX_HALVINGS):
            trial = parameters + step / 2**halvings
            with np.errstate(all="ignore"):
                there = evaluate(trial)
                if there.is_finite and there.loglik >= at.loglik - 1e-12 * (1 + abs(at.loglik)):
                    break
        else:
            break
        parameters, at, iterations = trial, there, iterations + 1
        if not converged:
            step = inverse(at.information + floor) @ at.score
    return Maximum(parameters, at, start, first, spread)
