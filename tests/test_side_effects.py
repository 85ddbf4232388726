"""What a call leaves alone, and what an import does not load."""

import copy
import logging
import random
import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import bayescox as bc
from tests.formula_functions import cohort, having

ROOT = Path(__file__).parents[1]
HEAVY = ("numpy", "pandas", "numba", "scipy", "pymc", "pytensor", "nutpie", "arviz", "matplotlib")
BAYESIAN = ("pymc", "pytensor", "nutpie", "arviz", "matplotlib")


def global_state():
    loggers = {"root": logging.root} | dict(logging.root.manager.loggerDict)
    return {
        "random": random.getstate(),
        "numpy.random": repr(np.random.get_state()[2:]) + str(np.random.get_state()[1].sum()),  # noqa: NPY002
        "numpy": (np.geterr(), np.get_printoptions()),
        "pandas": [pd.get_option(name) for name in ("display.width", "display.float_format")],
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": logging.root.manager.disable,
        "matplotlib": (dict(mpl.rcParams.items()), plt.get_fignums()),
        **{f"threads of {pool['filepath']}": pool["num_threads"] for pool in threadpool_info()},
        **{
            f"logger {name}": (one.level, list(one.handlers), list(one.filters), one.propagate)
            for name, one in loggers.items()
            # Dask drops its handlers whenever another test's cluster is garbage-collected.
            if isinstance(one, logging.Logger) and not name.startswith("distributed")
        },
    }


def untidy():
    """Data that reading has to change: a label to merge, noisy times, a gap, an unused level."""
    data = cohort().astype({"time": float, "age": float, "site": pd.CategoricalDtype(range(5))})
    data.loc[0, "arm"], data.loc[1, "age"] = " Control", np.nan
    data.loc[[2, 3], "time"] = [30, 30 + 1e-12]
    return data


def public(module):
    return {name: getattr(module, name) for name in module.__all__ if name.islower()}


def every_call(data, folder):
    """Each public function, by name, as a call that may use the results of earlier ones."""
    made, quiet, times = {}, {"progress": False}, [10, 20]

    def keep(function):
        options = {"draws": 100} if function.has("bayes estimates") else {}
        return lambda: made.update({function.name: function(data, **options)})

    yield from ((function.name, keep(function)) for function in having(""))
    fit, cox, study = made["fit"], made["coxph"], bc.sensitivity
    formula = "Surv(time, dead) ~ arm + age"
    calls = {
        "split_follow_up": lambda: bc.split_follow_up("Surv(start, time, dead)", data, times),
        "merge_follow_up": lambda: bc.merge_follow_up(
            "Surv(start, time, dead)",
            data,
            data[["patient", "start", "arm"]],
            id="patient",
            time="start",
        ),
        "across_fits": lambda: study.across_fits({"one": fit, "other": made["run_study"].fit}),
        "e_value": lambda: study.e_value(2, rare=True),
        "anova": lambda: bc.anova(cox),
        "drop_terms": lambda: bc.drop_terms(cox),
        "compare_with_cox": lambda: bc.compare_with_cox(fit),
        "compare_models": lambda: bc.compare_models({"one": fit, "other": made["run_study"].fit}),
        "check_ph": lambda: bc.check_ph(fit, **quiet),
        "check_strata": lambda: bc.check_strata(fit, "sex", **quiet),
        "predictive_check": lambda: bc.predictive_check(fit, by="site", data=data),
        "survival": lambda: [one.survival(data[2:], times) for one in (fit, cox)],
        "loo": fit.loo,
        "load_fit": lambda: (fit.save(folder / "fit.nc"), bc.load_fit(folder / "fit.nc")),
        "format_table": lambda: bc.format_table(fit),
        "export_table": lambda: bc.export_table(data, folder / "data.csv"),
        "read_table": lambda: bc.read_table(folder / "data.csv"),
        "simulate": lambda: bc.simulate(data[["age"]].dropna(), {"age": 0.01}),
        "datasets": lambda: bc.datasets.load("malaria_simulated"),
        "write_report": lambda: made["run_study"].write_report(folder / "report.html"),
        "plot": lambda: bc.plot.off_screen(bc.plot.kaplan_meier, made["kaplan_meier"]),
        "priors": lambda: study.priors(fit, {"a": {"age": bc.Prior("Normal")}}, **quiet),
        "baseline": lambda: study.baseline(fit, intervals=[4], smoothing=[], ties=[], **quiet),
        "censoring": lambda: study.censoring(fit, [2], data=data, **quiet),
        "confounding": lambda: study.confounding(fit, **quiet),
        "adjustment": lambda: study.adjustment(fit, **quiet),
        "influence": lambda: study.influence(fit, by="site", data=data, **quiet),
        "scenarios": lambda: study.scenarios(fit, {"a": {"formula": formula}}, data=data, **quiet),
    }
    yield from calls.items()


@pytest.mark.filterwarnings("ignore::bayescox.errors.BayesCoxWarning")
def test_no_function_changes_the_data_or_any_global_state(tmp_path):
    # Other libraries set up their own loggers and filters when they are first imported.
    modules = [public(module) for module in (bc, bc.sensitivity, bc.plot)]
    data, called = untidy(), set()
    original = copy.deepcopy(data)
    for name, call in every_call(data, tmp_path):
        before = global_state()
        call()
        after = global_state()
        assert [key for key in before if before[key] != after[key]] == [], name
        pd.testing.assert_frame_equal(data, original, check_exact=True, obj=name)
        called.add(name)
    assert {*modules[0], *modules[1]} - called == {"sensitivity"}


def test_a_result_does_not_follow_later_changes_to_the_data():
    values = cohort()[["time", "dead", "age"]].to_numpy(dtype=float)
    data = pd.DataFrame(values, columns=["time", "dead", "age"])
    fit = bc.coxph("Surv(time, dead) ~ age", data)
    data.iloc[:80] = 1.0
    np.testing.assert_array_equal(fit.design.frame, values)
    np.testing.assert_array_equal(np.column_stack([fit.design.stop, fit.design.x]), values[:, ::2])


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    return {name.partition(".")[0] for name in output.splitlines()[-1].split()}


def test_the_import_and_the_help_load_nothing_heavy():
    code = (
        "import bayescox.report.cli as c\ntry: c.main(['report', '--help'])\nexcept SystemExit: 0"
    )
    loaded = loaded_by(code)
    assert "bayescox" in loaded
    assert loaded.isdisjoint(HEAVY)


def test_classical_calls_load_neither_pymc_nor_matplotlib():
    code = """
import bayescox as bc
from tests.formula_functions import cohort, having
results = {function.name: function(cohort()) for function in having("-bayes")}
fit = results["coxph"]
repr([results, bc.anova(fit), bc.drop_terms(fit), bc.format_table(fit), fit.schoenfeld_test()])
fit.survival(cohort(), 10), bc.simulate(9), bc.datasets.load("lung"), bc.read_table, bc.export_table
"""
    loaded = loaded_by(code)
    assert "numba" in loaded
    assert loaded.isdisjoint(BAYESIAN)
