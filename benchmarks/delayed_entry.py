"""Coverage of survival under delayed entry: python -m benchmarks.delayed_entry [data sets]

Few are at risk at the start, so the early hazard leans on the prior. Every fit uses the defaults.
"""

import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import bayescox as bc
from benchmarks.tables import markdown

EFFECT = 0.4


class Registry(NamedTuple):
    """A cumulative `hazard` and its `inverse`, when people enter, and how long they stay."""

    hazard: Callable
    inverse: Callable
    entry: Callable
    stay: tuple[float, float]
    times: list[float]

    def simulate(self, rows, rng):
        entry, x = self.entry(rng, rows), rng.integers(2, size=rows)
        death = self.inverse(self.hazard(entry) + rng.exponential(np.exp(-EFFECT * x)))
        end = entry + rng.uniform(*self.stay, rows)
        columns = {"entry": entry, "exit": np.minimum(death, end), "died": death <= end, "x": x}
        return pd.DataFrame(columns)


def weibull(shape):
    def entry(rng, rows):
        return rng.gamma(2, 1.5, rows)

    return Registry(
        lambda t: (t / 8) ** shape, lambda h: 8 * h ** (1 / shape), entry, (1, 6), [1, 3, 8]
    )


REGISTRIES = {
    "age, Gompertz": Registry(
        lambda t: np.exp(0.085 * t) / 850,
        lambda h: np.log(850 * h) / 0.085,
        lambda rng, rows: np.round(20 + 78 * rng.beta(6, 3, rows)),
        (5, 20),
        [50, 65, 80],
    ),
    "since diagnosis, falling": weibull(0.6),
    "since diagnosis, rising": weibull(2),
}


def cell(name, rows, count):
    registry, covered = REGISTRIES[name], []
    for seed in range(count):
        data = registry.simulate(rows, np.random.default_rng([rows, seed]))
        fit = bc.fit("Surv(entry, exit, died) ~ x", data, seed=seed, progress=False)
        hazard = registry.hazard(np.array(registry.times)) - registry.hazard(data["entry"].min())
        truth = np.exp(np.append(-hazard.clip(0), EFFECT))
        for one in (fit, fit.cox):
            tables = (one.survival({"x": 0}, registry.times), one.summary())
            lower, upper = np.vstack([table[["lower", "upper"]] for table in tables]).T
            covered.append((lower <= truth) & (truth <= upper))
    bayes, cox = 100 * np.reshape(covered, (count, 2, -1)).mean(axis=0)
    cells = [f"{ours:.1f} ({theirs:.1f})" for ours, theirs in zip(bayes, cox, strict=True)]
    row = {"time and hazard": name, "rows": rows, "times": ", ".join(map(str, registry.times))}
    row |= dict(zip(["early", "middle", "late", "hazard ratio"], cells, strict=True))
    print(row, file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.BayesCoxWarning)
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    print(markdown(pd.DataFrame(cell(n, rows, count) for n in REGISTRIES for rows in (200, 1500))))
