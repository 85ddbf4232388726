"""Every public call at three sizes, on awkward shapes: python -m benchmarks.wide [SHAPE ...]

Times are seconds of wall clock, after the smallest size has been run once to load compiled code.
Memory is how far the process's resident size rose during the call, which needs Linux.
"""

import ctypes
import gc
import itertools
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

import bayescox as bc
from benchmarks.calls import Case, public_names
from benchmarks.shapes import SHAPES
from benchmarks.tables import markdown

SIZES = (300, 30_000, 300_000)
# Below these a ratio is mostly noise.
LEAST = {"seconds": 0.005, "GB": 0.01}
QUICK, REPEATS = 0.3, 3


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


def measure(shape, rows, scratch):
    formula, make, options = SHAPES[shape]
    case = Case(formula, make(rows), options, scratch)
    calls = case.calls()
    if missing := public_names() - calls.keys():
        raise SystemExit(f"benchmarks/calls.py has no call of {sorted(missing)}.")
    for name, call in calls.items():
        try:
            case.made[name], seconds, memory = run_once(call)
        except (bc.BayesCoxError, Case.NotMade) as refusal:
            print(shape, rows, name, "refused", refusal, sep="\t", file=sys.stderr)
            continue
        if seconds < QUICK and rows > SIZES[0]:
            seconds = min(seconds, *(run_once(call)[1] for _ in range(REPEATS - 1)))
        print(shape, rows, name, f"{seconds:.4f}", f"{memory:.3f}", sep="\t", file=sys.stderr)
        yield {"shape": shape, "rows": rows, "call": name, "seconds": seconds, "GB": memory}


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
        list(measure(shapes[0], SIZES[0], Path(folder)))
        cases = itertools.product(shapes, SIZES)
        found = [one for case in cases for one in measure(*case, Path(folder))]
    print(markdown(summarise(pd.DataFrame(found)).reset_index()))
