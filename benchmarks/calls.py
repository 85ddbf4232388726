"""One use of every public function, and of every method of the two kinds of fit."""

import copy
import inspect
import io
import json
import subprocess
import sys
from pathlib import Path

import bayescox as bc

QUIET = {"progress": False}
TIMES, EXPOSED, UNEXPOSED = [2, 5], {"x0": 1}, {"x0": 0}


class Case:
    """One table, and the calls on it by name. Later calls use what earlier ones `made`."""

    class NotMade(Exception):
        """The call whose result is needed was refused."""

    def __init__(self, formula, data, options, scratch):
        self.formula, self.data, self.options, self.scratch = formula, data, options, scratch
        self.made, self.new, self.table = {}, data[:10], scratch / "table.csv"
        self.classical = formula.replace("tv(x0) + tv(x1) + ", "")
        self.outcome = formula.split("~")[0]
        self.numbered = data if "id" in data else data.assign(id=range(len(data)))
        subjects = self.numbered[["id"]].drop_duplicates()
        self.visits = subjects.assign(day=1 + subjects["id"] % 7 / 4, dose=subjects["id"] % 5)
        self.varies = "tv(" in formula
        data.to_csv(self.table, index=False)
        self.smaller_cox = bc.coxph(f"{self.classical} - x3", data, **options)

    def __getitem__(self, name):
        """A copy, so that no call is timed on an answer that an earlier one left cached."""
        if name not in self.made:
            raise self.NotMade(name)
        return copy.copy(self.made[name])

    def calls(self):
        groups = (self._tables, self._cox, self._posterior, self._checks, self._studies)
        every = (*groups, self._plots, self._files)
        return {name: call for group in every for name, call in group().items()}

    def _methods(self, kind, made, arguments):
        def use(name, *given, **options):
            found = getattr(self[made], name)
            return found(*given, **options) if callable(found) else found

        return {
            f"{kind}.{name}": lambda name=name, given=given: use(name, *given[0], **given[1])
            for name, given in arguments.items()
        }

    def _tables(self):
        data, options, by_group = self.data, self.options, f"{self.outcome}~ x0"
        effects = {name: 0.1 for name in data if name.startswith("x")}
        curves = (bc.kaplan_meier, bc.nelson_aalen, bc.median_follow_up, bc.logrank, bc.log_log)
        return {
            "simulate": lambda: bc.simulate(len(data), effects, seed=1),
            "read_table": lambda: bc.read_table(self.table),
            "baseline_table": lambda: bc.baseline_table("x0 ~ x1 + x2 + x3", data, **options),
            "split_follow_up": lambda: bc.split_follow_up(self.outcome, data, TIMES, **options),
            "merge_follow_up": lambda: bc.merge_follow_up(
                self.outcome, self.numbered, self.visits, id="id", time="day"
            ),
            "life_table": lambda: bc.life_table(by_group, data, 1),
            **{f.__name__: lambda f=f: f(by_group, data, **options) for f in curves},
        }

    def _cox(self):
        models = (bc.survreg, bc.coxph, bc.stepwise, bc.hazard_ratio_table)
        when = {"time": 2} if self.varies else {}
        methods = {
            "summary": given(),
            "profile_intervals": given("x0"),
            "hazard_ratio": given(EXPOSED, UNEXPOSED),
            "linear_predictor": given(**when),
            "baseline_hazard": given(),
            "survival": given(self.new, TIMES),
            "median_time": given(),
            "remaining_time": given(self.new, 1),
            "adjusted_survival": given("x0", TIMES),
            "residuals": given("dfbeta"),
            "concordance": given(),
            "roc": given(TIMES),
            "vif": given(),
            "schoenfeld_test": given(),
            "schoenfeld_correlation": given(),
        }
        return {
            **{
                f.__name__: lambda f=f: f(self.classical, self.data, **self.options) for f in models
            },
            **self._methods("CoxFit", "coxph", methods),
            "drop_terms": lambda: bc.drop_terms(self["coxph"]),
            "anova": lambda: bc.anova(self.smaller_cox, self["coxph"]),
        }

    def _posterior(self):
        model, options = (self.formula, self.data), self.options
        at_times = ("survival", "cumulative_hazard", "hazard", "restricted_mean")
        methods = {
            "summary": given(),
            "hazard_ratio": given(EXPOSED, UNEXPOSED, times=TIMES),
            "hazard_ratio_over_time": given(),
            "baseline_hazard": given(),
            "prior_predictive": given(),
            **dict.fromkeys(at_times, given(self.new, TIMES)),
            **dict.fromkeys(("median_time", "quantile_time"), given(self.new)),
            "remaining_time": given(self.new, 1),
            **dict.fromkeys(("adjusted_survival", "adjusted_restricted_mean"), given("x0", TIMES)),
            "adjusted_contrast": given(EXPOSED, UNEXPOSED, TIMES),
            **dict.fromkeys(("concordance", "residuals", "loo", "with_log_likelihood"), given()),
            "save": given(self.scratch / "fit.nc"),
        }
        return {
            "build_model": lambda: bc.build_model(*model, **options),
            "prior_predictive": lambda: bc.prior_predictive(*model, seed=1, **options),
            "fit": lambda: bc.fit(*model, seed=1, **options, **QUIET),
            **self._methods("BayesFit", "fit", methods),
            "load_fit": lambda: bc.load_fit(self.scratch / "fit.nc"),
        }

    def _both_fits(self):
        return {"fitted": self["fit"], "loaded": self["load_fit"]}

    def _checks(self):
        return {
            "compare_with_cox": lambda: bc.compare_with_cox(self["fit"]),
            "compare_models": lambda: bc.compare_models(self._both_fits()),
            "check_ph": lambda: bc.check_ph(self["fit"], **QUIET),
            "check_strata": lambda: bc.check_strata(self["fit"], "x0", **QUIET),
            "predictive_check": lambda: bc.predictive_check(self["fit"], seed=1),
        }

    def _studies(self):
        def study(name, **options):
            return lambda: getattr(bc.sensitivity, name)(self["fit"], **options, **QUIET)

        defaults = ("priors", "confounding", "adjustment", "influence")
        calls = {name: study(name) for name in defaults} | {
            "baseline": study("baseline", intervals=[16]),
            "censoring": study("censoring", factors=[2]),
            "scenarios": study("scenarios", scenarios={"Breslow": {"ties": "breslow"}}),
            "across_fits": lambda: bc.sensitivity.across_fits(self._both_fits()),
            "e_value": lambda: bc.sensitivity.e_value(2, 1.5, 3, rare=True),
        }
        return {f"sensitivity.{name}": call for name, call in calls.items()}

    def _plots(self):
        def drawn(name, made, *arguments):
            plot = getattr(bc.plot, name)
            bc.plot.off_screen(plot, self[made], *arguments).savefig(io.BytesIO())

        shown = {
            **{name: [name] for name in ("kaplan_meier", "log_log", "predictive_check")},
            **{name: ["coxph"] for name in ("cox_snell", "deviance", "martingale", "dfbeta")},
            **{name: ["fit"] for name in ("forest", "correlations", "prior_posterior")},
            **{name: ["fit"] for name in ("baseline_hazard", "hazard_ratio_over_time")},
            "cumulative_hazard": ["nelson_aalen"],
            "roc": ["CoxFit.roc"],
            "shape": ["coxph", "x3"],
            "survival": ["fit", self.new[:3]],
            "adjusted_survival": ["fit", "x0"],
            "adjusted_contrast": ["fit", EXPOSED, UNEXPOSED],
            "event_counts": ["predictive_check"],
            "proportional_hazards": ["check_ph"],
            "strata": ["check_strata"],
            "sensitivity": ["sensitivity.priors"],
            "scenarios": ["sensitivity.scenarios"],
            "influence": ["sensitivity.influence"],
            "tipping_point": ["sensitivity.confounding"],
        }
        return {f"plot.{name}": lambda n=name: drawn(n, *shown[n]) for name in shown}

    def _files(self):
        study, page = self.scratch / "study.toml", self.scratch / "report.html"
        keys = {"data": self.table.name, "formula": self.formula} | self.options
        study.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
        command = [Path(sys.executable).with_name("bayescox"), "report", study, "-o", page]
        return {
            "format_table": lambda: bc.format_table(self["fit"]),
            "export_table": lambda: bc.export_table(self["fit"], self.scratch / "fit.csv"),
            "bayescox report": lambda: subprocess.run(command, check=True, capture_output=True),
        }


def given(*arguments, **options):
    return arguments, options


def public_names():
    """What a `Case` must call. The command line stands for `run_study`, which it runs."""
    modules = {"": bc, "sensitivity.": bc.sensitivity, "plot.": bc.plot}
    names = {
        prefix + name
        for prefix, module in modules.items()
        for name in module.__all__
        if inspect.isfunction(getattr(module, name))
    }
    for kind in (bc.CoxFit, bc.BayesFit):
        methods = (name for name, _ in inspect.getmembers(kind, inspect.isfunction))
        names |= {f"{kind.__name__}.{name}" for name in methods if not name.startswith("_")}
    # The last two run inside other calls.
    return names - {"run_study", "plot.off_screen", "CoxFit.moments"}
