"""Sums over rows and groups that every kind of fit needs."""

import math

import numpy as np

from bayescox.classical.compiled import kernel

_GRAM_ROWS = 4096
# BLAS does a product of this size on one thread. Waking more stalls on a busy machine.
_SMALL_PRODUCT = 250_000


def weighted_sum(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`weights @ values` without BLAS, whose threads stall for milliseconds on a busy machine."""
    return np.einsum("i,i...->...", weights, values)


def gram(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`x.T @ diag(weights) @ x`, in blocks of rows that stay in the processor's cache."""
    total = np.zeros((x.shape[1], x.shape[1]))
    wide = len(total) > 25
    rows = _GRAM_ROWS if wide else min(_SMALL_PRODUCT // max(total.size, 1), _GRAM_ROWS)
    # BLAS finds the product of a matrix with itself in half the time.
    halved = wide and (weights >= 0).all()
    factors = np.sqrt(weights) if halved else weights
    for low in range(0, len(x), rows):
        block = x[low : low + rows]
        scaled = block * factors[low : low + rows, None]
        total += (scaled if halved else block).T @ scaled
    return total


def expand_ranges(low: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of a place i and a number from `low[i]` on, for `count[i]` numbers."""
    place = np.repeat(np.arange(len(count)), count)
    return place, np.arange(len(place)) + np.repeat(low - np.cumsum(count) + count, count)


def sum_by(group: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The rows of `values` added up within each of `count` groups."""
    if values.ndim == 1:
        return np.bincount(group, values, count).astype(float, copy=False)
    x, n = as_columns(values), len(group)
    sums = np.zeros((count, x.shape[1]))
    add_to_bins(sums, group.astype(np.int64), np.arange(n), np.ones(n), x)
    return sums.reshape(count, *values.shape[1:])


def as_columns(values: np.ndarray) -> np.ndarray:
    shape = len(values), math.prod(values.shape[1:])
    return np.ascontiguousarray(values, dtype=float).reshape(shape)


@kernel
def add_to_bins(
    sums: np.ndarray, bins: np.ndarray, rows: np.ndarray, weights: np.ndarray, x: np.ndarray
) -> None:
    """Add each of `rows` of `x`, weighted, to its bin of `sums`."""
    for place in range(len(rows)):
        i, into = rows[place], bins[place]
        for j in range(x.shape[1]):
            sums[into, j] += weights[i] * x[i, j]
