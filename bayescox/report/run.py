"""Running a study: the fit, and each check that the study asks for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import pandas as pd

from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.fitting import fit
from bayescox.checks.cox_comparison import CoxComparison, compare_with_cox
from bayescox.checks.proportional_hazards import ProportionalHazardsCheck, check_ph
from bayescox.data.columns import check_present, column_names
from bayescox.data.design import build_design
from bayescox.data.files import as_path
from bayescox.display import Block, Printable
from bayescox.errors import OptionError, warn
from bayescox.report.attempts import Failure, attempt, listen
from bayescox.report.findings import Finding, summarise
from bayescox.report.study import Study, open_study
from bayescox.report.study_checks import STUDIES
from bayescox.sensitivity.result import Sensitivity
from bayescox.sensitivity.study import find_term


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult(Printable):
    """What `run_study` found.

    `coefficient` is the one of interest, and `data` is the table with the study's own columns.
    A check that could not be made is in `failures` with the reason. It is then absent from
    `sensitivity`, or `proportional_hazards` is `None`.
    """

    study: Study
    data: pd.DataFrame
    fit: BayesFit
    coefficient: str | None
    comparison: CoxComparison
    proportional_hazards: ProportionalHazardsCheck | None
    sensitivity: dict[str, Sensitivity]
    failures: Mapping[str, str]
    warnings: Sequence[str]

    @property
    def findings(self) -> list[Finding]:
        """The results in words, each with its topic, as the report opens with them."""
        return summarise(self)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML page that needs no network and lists no patients."""
        # Imported late, since it loads matplotlib.
        from bayescox.report.output import check_output, write_text
        from bayescox.report.page import render_page

        output = as_path(path)
        check_output(output, [self.study.source.place])
        write_text(output, render_page(self))

    def _describe(self) -> tuple[str, Sequence[Block]]:
        source = self.study.source
        facts = {"Data": source.name} | self.fit.design.facts()
        return self.study.title, [facts, *(f"{topic}. {text}" for topic, text in self.findings)]


def run_study(
    path: str | os.PathLike[str], data: Any = None, *, progress: bool = True
) -> StudyResult:
    """Run the analysis that a study file states: the fit, its checks and its sensitivity studies.

    The file is data, and nothing in it is executed. The result prints its findings in words. It
    has `fit`, `comparison`, `proportional_hazards`, `sensitivity` (a dict by the study's name)
    and `write_report(path)`.

    Parameters
    ----------
    path
        A `.toml` file.
    data
        A frame, a file or the name of a bundled set, in place of the study's data.
    progress
        Whether to show progress bars.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.toml")
    ...     _ = path.write_text('''
    ...         data = "leukemia"
    ...         formula = "Surv(t, status) ~ Rx + logWBC"
    ...         seed = 1
    ...         proportional_hazards = false
    ...         sensitivity = ["adjustment"]
    ...     ''')
    ...     result = run_study(path)
    >>> result.sensitivity["adjustment"].holds
    True
    """
    if as_path(path).suffix.lower() != ".toml":
        raise OptionError(f"run_study takes a .toml study file, not {path}. A table goes in data=.")
    return run(open_study(path, {} if data is None else {"data": data}), progress)


def run(study: Study, progress: bool) -> StudyResult:
    """Fit a study's model and make its checks. One that fails does not stop the others."""
    data, reading = listen(study.load_data)
    sample = partial(fit, study.formula, data, progress=progress, **study.options)
    (coefficient, posterior), fitting = listen(lambda: (_check_names(study, data), sample()))
    checks: dict[str, Any] = {}
    if coefficient is not None:
        if study.proportional_hazards is not None:
            checks["proportional_hazards"] = partial(check_ph, **study.proportional_hazards)
        for name, own in study.sensitivity.items():
            function = STUDIES[name].run
            supplied = {"data": data} if "data" in signature(function).parameters else {}
            checks[name] = partial(function, **({"term": study.term} | own), **supplied)
    shared = {"level": study.level, "progress": progress}
    results = {name: attempt(check, posterior, **shared) for name, check in checks.items()}
    failures = {name: one.reason for name, one in results.items() if isinstance(one, Failure)}
    for name, reason in failures.items():
        warn(f"The study's {name!r} check could not be made. {reason}")
        del results[name]
    return StudyResult(
        study=study,
        data=data,
        fit=posterior,
        coefficient=coefficient,
        comparison=compare_with_cox(posterior, level=study.level),
        proportional_hazards=results.pop("proportional_hazards", None),
        sensitivity=results,
        failures=failures,
        warnings=[*reading, *fitting],
    )


def _check_names(study: Study, data: pd.DataFrame) -> str | None:
    """The coefficient of interest. A misspelt name is refused here, before the wait for a fit."""
    roles = {role: study.options.get(role) for role in ("weights", "id")}
    design = build_design(study.formula, data, **roles)
    if study.groups is not None:
        check_present(study.groups.columns, column_names(data))
    if study.term is None and not design.formula.terms:
        return None
    for options in study.sensitivity.values():
        find_term(design, options.get("term"))
    return find_term(design, study.term)[1]
