"""The compiled loops that the sampler spends its time in.

They share a file because Numba's cache notices a change only in a function's own file. They are
plain loops because array expressions and matrix products take seconds each to compile.
"""

from functools import partial

import numba
import numpy as np

_compile = partial(
    numba.njit,
    cache=True,
    nogil=True,
    fastmath={"contract", "reassoc"},
    error_model="numpy",
    no_cfunc_wrapper=True,
)
_kernel = _compile()
# Only the sampler calls these, and an entry point for Python would double their compile time.
_sampler_kernel = _compile(no_cpython_wrapper=True)


@_kernel
def integrate(
    risk: np.ndarray,
    hazard: np.ndarray,
    effects: np.ndarray,
    z: np.ndarray,
    spans: np.ndarray,
    unexposed: np.ndarray,
    width: np.ndarray,
    period: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The derivatives of the expected number of events, in one pass over the rows.

    That number is the sum over rows i and intervals k of

        exposure[i, k] * hazard[stratum[i], k] * risk[i] * exp(z[i] @ effects[period[k]])

    Its derivative in `risk` is each row's cumulative hazard, and in `hazard` it is each cell's
    risk-weighted time at risk. The third result is the derivative in `effects`.
    """
    strata, intervals = hazard.shape
    opening, closing = np.zeros(len(effects), np.int64), np.zeros(len(effects), np.int64)
    for k in range(intervals):
        closing[period[k]] = k
        opening[period[intervals - 1 - k]] = intervals - 1 - k
    # Both running sums restart in each period, which spares them most subtractions.
    so_far = np.empty((strata, intervals))
    for s in range(strata):
        for k in range(intervals):
            before = so_far[s, k - 1] if k > opening[period[k]] else 0.0
            so_far[s, k] = before + hazard[s, k] * width[k]

    cumulative = np.empty(len(risk))
    ending, at_risk = np.zeros((strata, intervals)), np.zeros((strata, intervals))
    slope = np.zeros(effects.shape)
    for i in range(len(risk)):
        # Unsigned, so that indexing needs no test for negative positions.
        home, first, last = np.uint32(spans[i, 0]), np.uint32(spans[i, 1]), np.uint32(spans[i, 2])
        total = 0.0
        for m in range(period[first], period[last] + 1):
            factor = 1.0
            if z.shape[1]:
                log_factor = 0.0
                for j in range(z.shape[1]):
                    log_factor += z[i, j] * effects[m, j]
                factor = np.exp(log_factor)
            weight, high = risk[i] * factor, np.uint32(min(last, closing[m]))
            part = so_far[home, high]
            ending[home, high] += weight
            if first > opening[m]:
                part -= so_far[home, first - 1]
                ending[home, first - 1] -= weight
            if first >= opening[m] and unexposed[i, 0] != 0:
                part -= hazard[home, first] * unexposed[i, 0]
                at_risk[home, first] -= weight * unexposed[i, 0]
            if last == high:
                part -= hazard[home, last] * unexposed[i, 1]
                at_risk[home, last] -= weight * unexposed[i, 1]
            total += factor * part
            for j in range(z.shape[1]):
                slope[m, j] += weight * part * z[i, j]
        cumulative[i] = total

    for s in range(strata):
        running = 0.0
        for k in range(intervals - 1, -1, -1):
            running = ending[s, k] + (running if k < closing[period[k]] else 0.0)
            at_risk[s, k] += running * width[k]
    return cumulative, at_risk, slope


@_kernel
def log_likelihood(
    beta: np.ndarray,
    baseline: np.ndarray,
    effects: np.ndarray,
    offset: np.ndarray,
    events: np.ndarray,
    z_over_events: np.ndarray,
    x: np.ndarray,
    z: np.ndarray,
    spans: np.ndarray,
    unexposed: np.ndarray,
    width: np.ndarray,
    period: np.ndarray,
    constant: np.ndarray,
    origin: np.ndarray,
    opens: np.ndarray,
    size: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    skew: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The log likelihood (see `Likelihood`), and its derivatives in the first four arguments.

    The expected events are `integrate` over the rows given, plus an `Expansion` for any others.
    """
    risk, hazard = times_transposed(beta, x), np.empty(baseline.shape)
    for i in range(len(risk)):
        risk[i] = np.exp(risk[i] + offset[i])
    for s in range(baseline.shape[0]):
        for k in range(baseline.shape[1]):
            hazard[s, k] = np.exp(baseline[s, k])
    in_offset, at_risk, in_effects = integrate(
        risk, hazard, effects, z, spans, unexposed, width, period
    )
    for i in range(len(risk)):
        in_offset[i] *= -risk[i]
    in_beta, total = times(in_offset, x), 0.0
    for m in range(effects.shape[0]):
        for j in range(effects.shape[1]):
            total += z_over_events[m, j] * effects[m, j]
            in_effects[m, j] = z_over_events[m, j] - in_effects[m, j]

    fixed, columns = len(constant), mean.shape[2]
    change, moved, slope = np.empty(columns), np.empty(columns), np.empty(columns)
    pairs, in_pairs = np.empty(columns * columns), np.empty(columns * columns)
    for b in range(len(opens) - 1):
        m = period[opens[b]]
        for j in range(columns):
            change[j] = (beta[constant[j]] if j < fixed else effects[m, j - fixed]) - origin[m, j]
            slope[j] = 0.0
        if len(skew) and (b == 0 or m != period[opens[b - 1]]):
            # The terms led by column j multiply the pairs of columns up to j: one long loop.
            count, place = 0, 0
            for j in range(columns):
                for other in range(j + 1):
                    pairs[count], in_pairs[count] = change[j] * change[other], 0.0
                    count += 1
                leader, led = change[j], 0.0
                for pair in range(count):
                    term = skew[m, np.uint64(place + pair)]
                    led += term * pairs[pair]
                    in_pairs[pair] += term * leader
                slope[j], place = led, place + count
            count = 0
            for j in range(columns):
                for other in range(j + 1):
                    slope[j] += in_pairs[count] * change[other]
                    slope[other] += in_pairs[count] * change[j]
                    count += 1
            cubic = 0.0
            for j in range(columns):
                cubic += slope[j] * change[j] / 3
            # Far from the mode a cubic would make a peak of its own, so it levels off.
            damping = 1 / np.sqrt(1 + cubic * cubic / 25)
            total -= cubic * damping
            for j in range(columns):
                slope[j] *= damping * damping * damping
        for s in range(len(size)):
            bend, in_block = 0.0, 0.0
            for j in range(columns):
                shift = 0.0
                for other in range(columns):
                    shift += variance[b, s, j, other] * change[other]
                moved[j] = shift
                bend += shift * change[j] / 2
            for k in range(opens[b], opens[b + 1]):
                exponent = bend
                for j in range(columns):
                    exponent += mean[s, k, j] * change[j]
                rest = size[s, k] * np.exp(exponent)
                at_risk[s, k] += rest
                rest *= hazard[s, k]
                in_block += rest
                for j in range(columns):
                    slope[j] += rest * mean[s, k, j]
            for j in range(columns):
                slope[j] += in_block * moved[j]
        for j in range(columns):
            if j < fixed:
                in_beta[constant[j]] -= slope[j]
            else:
                in_effects[m, j - fixed] -= slope[j]

    in_baseline = np.empty(baseline.shape)
    for s in range(baseline.shape[0]):
        for k in range(baseline.shape[1]):
            expected = hazard[s, k] * at_risk[s, k]
            total += events[s, k] * baseline[s, k] - expected
            in_baseline[s, k] = events[s, k] - expected
    return np.array(total), in_beta, in_baseline, in_effects, in_offset


@_kernel
def times(vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`matrix @ vector`."""
    product = np.empty(matrix.shape[0])
    for i in range(matrix.shape[0]):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * vector[j]
        product[i] = total
    return product


@_kernel
def times_transposed(vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`matrix.T @ vector`."""
    product = np.zeros(matrix.shape[1])
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            product[j] += matrix[i, j] * vector[i]
    return product


@_kernel
def trace_curves(
    level: np.ndarray, steps: np.ndarray, beta: np.ndarray, path: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """`level + steps @ path - beta @ x` for each stratum, whose steps follow one another."""
    curves = np.empty((len(level), path.shape[1]))
    for s in range(len(level)):
        for k in range(path.shape[1]):
            curves[s, k] = level[s]
        for j in range(len(path)):
            for k in range(path.shape[1]):
                curves[s, k] += steps[s * len(path) + j] * path[j, k]
        for j in range(len(beta)):
            for k in range(path.shape[1]):
                curves[s, k] -= beta[j] * x[s, j, k]
    return curves


@_kernel
def pull_back_curves(
    in_curves: np.ndarray, path: np.ndarray, x: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Carry a gradient in the result of `trace_curves` back to its first three arguments."""
    strata, intervals = in_curves.shape
    in_level, in_steps = np.zeros(strata), np.empty(strata * len(path))
    in_beta = np.zeros(x.shape[1])
    for s in range(strata):
        for k in range(intervals):
            in_level[s] += in_curves[s, k]
        for j in range(len(path)):
            total = 0.0
            for k in range(intervals):
                total += in_curves[s, k] * path[j, k]
            in_steps[s * len(path) + j] = total
        for j in range(len(in_beta)):
            total = 0.0
            for k in range(intervals):
                total += in_curves[s, k] * x[s, j, k]
            in_beta[j] -= total
    return in_level, in_steps, in_beta


@_sampler_kernel
def place_head(position: np.ndarray, mean: np.ndarray, root: np.ndarray) -> np.ndarray:
    """`mean + root @ position`, where `root` has columns for only the start of `position`."""
    values = times(position, root)
    for i in range(len(values)):
        values[i] += mean[i]
    return values


@_sampler_kernel
def pull_back_head(in_values: np.ndarray, position: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Carry a gradient in the result of `place_head` back to `position`."""
    in_position, in_start = np.zeros(len(position)), times_transposed(in_values, root)
    for j in range(len(in_start)):
        in_position[j] = in_start[j]
    return in_position


@_sampler_kernel
def place_walks(
    position: np.ndarray,
    scales: np.ndarray,
    earlier: np.ndarray,
    anchor: np.ndarray,
    first: np.ndarray,
    scale_of: np.ndarray,
    basis: np.ndarray,
    q: np.ndarray,
    pull: np.ndarray,
    coupling: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """A batch of walks (see `WalkPosterior`): levels, steps, the log Jacobian, `u` and its SD.

    The coordinates of walk b start at `position[first[b]]`. The first row of its basis gives
    its level, less `anchor[b]`, and the other rows give its steps.
    """
    count, rows, length = basis.shape
    level, steps = np.empty(count), np.empty(count * (rows - 1))
    u, sd = np.empty(q.shape), np.empty(q.shape)
    log_jacobian = 0.0
    for b in range(count):
        scale = scales[scale_of[b]]
        for k in range(length):
            net = pull[b, k]
            for j in range(len(earlier)):
                net -= coupling[b, k, j] * earlier[j]
            sd[b, k] = 1 / np.sqrt(1 - q[b, k] + q[b, k] / (scale * scale))
            u[b, k] = (net * sd[b, k] + position[first[b] + k]) * sd[b, k]
            log_jacobian += np.log(sd[b, k])
        for i in range(rows):
            value = 0.0
            for k in range(length):
                value += basis[b, i, k] * u[b, k]
            if i:
                steps[b * (rows - 1) + i - 1] = value
            else:
                level[b] = anchor[b] + value
    return level, steps, np.array(log_jacobian), u, sd


@_sampler_kernel
def pull_back_walks(
    in_level: np.ndarray,
    in_steps: np.ndarray,
    in_jacobian: np.ndarray,
    u: np.ndarray,
    sd: np.ndarray,
    position: np.ndarray,
    scales: np.ndarray,
    first: np.ndarray,
    scale_of: np.ndarray,
    basis: np.ndarray,
    q: np.ndarray,
    coupling: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Carry a gradient in the results of `place_walks` back to its first three arguments."""
    count, rows, length = basis.shape
    in_position, in_scales = np.zeros(len(position)), np.zeros(len(scales))
    in_earlier = np.zeros(coupling.shape[2])
    for b in range(count):
        in_u, scale = np.zeros(length), scales[scale_of[b]]
        for i in range(rows):
            in_value = in_steps[b * (rows - 1) + i - 1] if i else in_level[b]
            for k in range(length):
                in_u[k] += basis[b, i, k] * in_value
        for k in range(length):
            place, variance = first[b] + k, sd[b, k] * sd[b, k]
            in_position[place] = in_u[k] * sd[b, k]
            in_log_sd = in_u[k] * (2 * u[b, k] - position[place] * sd[b, k]) + in_jacobian[()]
            in_scales[scale_of[b]] += in_log_sd * variance * q[b, k] / (scale * scale * scale)
            for j in range(len(in_earlier)):
                in_earlier[j] -= in_u[k] * variance * coupling[b, k, j]
    return in_position, in_scales, in_earlier
