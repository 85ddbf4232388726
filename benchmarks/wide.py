"""Every public call at three sizes, on awkward shapes: python -m benchmarks.wide [SHAPE ...]

Times are the best in seconds of wall clock, once the smallest size has loaded the compiled code.
Memory is how far the process's resident size rose during the call, which needs Linux.
"""

import ctypes
import gc
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayescox as bc
from benchmarks.calls import Case, public_names
from benchmarks.shapes import SHAPES
from benchmarks.tables import markdown

SIZES = (300, 30_000, 300_000)
# Below these a ratio is mostly noise.
LEAST = {"seconds": 0.005, "GB": 0.01}
# A call gets up to this many rounds if a round is quick, or if it grows steeply and is not slow.
ROUNDS, STEEP = 3, 12
QUICK, SLOW = 0.3, 20


def gigabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20


def run_once(call):
    # Memory that an earlier call freed would otherwise be reused unseen, at the small sizes only.
    gc.collect(1)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    before, start = gigabytes("VmRSS"), time.perf_counter()
    result = call()
    return result, time.perf_counter() - start, gigabytes("VmHWM") - before


def measure(shape, sizes, folder):
    """Each call at every size in turn, so that a change in the machine's speed spares the ratio."""
    formula, make, options = SHAPES[shape]
    cases = [Case(formula, make(n), options, Path(tempfile.mkdtemp(dir=folder))) for n in sizes]
    calls = [case.calls() for case in cases]
    if missing := public_names() - calls[0].keys():
        raise SystemExit(f"benchmarks/calls.py has no call of {sorted(missing)}.")
    for name in calls[0]:
        seconds, memory = [np.inf] * len(sizes), [np.inf] * len(sizes)
        try:
            for _ in range(ROUNDS):
                for k, case in enumerate(cases):
                    case.made[name], took, rose = run_once(calls[k][name])
                    seconds[k], memory[k] = min(seconds[k], took), min(memory[k], rose)
                steep = seconds[-1] > STEEP * max(seconds[-2:][0], LEAST["seconds"])
                if sum(seconds) > (SLOW if steep else QUICK):
                    break
        except (bc.BayesCoxError, Case.NotMade) as refusal:
            print(shape, len(case.data), name, "refused", refusal, sep="\t", file=sys.stderr)
        for rows, took, rose in zip(sizes, seconds, memory, strict=True):
            if took < np.inf:
                print(shape, rows, name, f"{took:.4f}", f"{rose:.3f}", sep="\t", file=sys.stderr)
                yield {"shape": shape, "rows": rows, "call": name, "seconds": took, "GB": rose}


def growth(results):
    """For each call and shape, its costs at the largest size over those at the one before."""
    by_size = results.set_index(["rows", "call", "shape"])
    before = by_size.loc[SIZES[-2]].clip(pd.Series(LEAST), axis=1)
    return (by_size.loc[SIZES[-1]] / before).dropna()


def summarise(results):
    """Each call on the first shape, and then its worst on any at the largest size."""
    first = results[results["shape"] == results["shape"][0]]
    largest = results[results["rows"] == SIZES[-1]].groupby("call", sort=False)
    slowest = results.loc[largest["seconds"].idxmax()].set_index("call")
    table = first.pivot(index="call", columns="rows", values="seconds").reindex(slowest.index)
    most = growth(results).groupby("call").max().round(1)
    return table.rename(columns="{:,}".format).assign(
        **{
            "slowest shape": slowest["shape"],
            "there": slowest["seconds"],
            "most GB": largest["GB"].max().round(2),
            "growth of time": most["seconds"],
            "of memory": most["GB"],
        }
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.BayesCoxWarning)
    shapes = sys.argv[1:] or list(SHAPES)
    with tempfile.TemporaryDirectory() as folder:
        list(measure(shapes[0], SIZES[:1], folder))
        found = [one for shape in shapes for one in measure(shape, SIZES, folder)]
    print(markdown(summarise(pd.DataFrame(found)).reset_index()))
