"""How often 95% intervals hold the true hazard ratio: python -m benchmarks.coverage [data sets]

Every fit uses the defaults: priors, grid and sampler.
"""

import itertools
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

import bayescox as bc
from bayescox.datasets import Piecewise, Weibull
from benchmarks.tables import markdown

EFFECTS = {"treated": -0.5, "age": 0.4, "other": 0.0}
EVENTS = (50, 300, 5000)
FOLLOWED = {"censoring_hazard": 0.1, "follow_up": 5}
TIMES = np.geomspace(1e-4, 5, 400)
SETTINGS = {
    "rising": FOLLOWED | {"baseline": Weibull(2.5, 3)},
    "falling": FOLLOWED | {"baseline": Weibull(0.5, 3)},
    "bathtub": FOLLOWED | {"baseline": Piecewise(TIMES[:-1], 0.12 * TIMES**-0.6 + TIMES**3 / 64)},
    "90% censored": {"baseline": Weibull(1.2, 12), "censoring_hazard": 0.4, "follow_up": 5},
    "monthly ties": FOLLOWED | {"baseline": Weibull(1.2, 1.5), "unit": 1 / 12},
}


def cohort(setting, rows, seed):
    return bc.simulate(
        rows, EFFECTS, binary=["treated"], correlation=0.3, seed=seed, **SETTINGS[setting]
    )


def cell(setting, events, count):
    warnings.simplefilter("ignore", bc.BayesCoxWarning)
    rows = round(events / cohort(setting, 100_000, 0)["event"].mean())
    first = count * (len(EVENTS) * list(SETTINGS).index(setting) + EVENTS.index(events))
    tables = {"Bayes": [], "Cox": []}
    for seed in range(first, first + count):
        data = cohort(setting, rows, seed)
        fit = bc.fit("Surv(time, event) ~ .", data, seed=seed, progress=False)
        for found, one in zip(tables.values(), (fit, fit.cox), strict=True):
            found.append(one.summary().loc[["treated", "age"], ["coef", "lower", "upper"]])
    row, truth = {"hazard": setting, "events": events, "rows": rows}, np.array([-0.5, 0.4])
    for name, found in tables.items():
        coef, lower, upper = np.moveaxis(found, 2, 0)
        covered = 100 * ((lower < np.exp(truth)) & (np.exp(truth) < upper)).mean(axis=0)
        row[f"{name}, %"] = "{:.1f}, {:.1f}".format(*covered)
        row[f"{name} bias"] = f"{(coef - truth)[:, 0].mean():.3f}"
        row[f"{name} RMSE"] = f"{np.sqrt(np.mean((coef - truth)[:, 0] ** 2)):.3f}"
    print(row, file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1500
    with ProcessPoolExecutor() as pool:
        cells = [pool.submit(cell, *one, count) for one in itertools.product(SETTINGS, EVENTS)]
        print(markdown(pd.DataFrame(one.result() for one in cells)))
