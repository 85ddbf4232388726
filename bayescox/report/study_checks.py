"""The checks that a study asks for, as keywords of `bc.check_ph` and `bc.sensitivity`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bayescox import sensitivity
from bayescox.checks.proportional_hazards import check_ph
from bayescox.errors import OptionError, PriorError
from bayescox.report.keys import check_table, keywords
from bayescox.report.study_priors import read_prior, read_priors

type Options = dict[str, Any]


class Kind(NamedTuple):
    """A sensitivity study, with what it varies and the question that heads it in a report."""

    run: Callable[..., sensitivity.Sensitivity]
    assumption: str
    question: str


STUDIES = {
    "priors": Kind(sensitivity.priors, "other priors", "Do the priors matter?"),
    "baseline": Kind(
        sensitivity.baseline, "other baselines", "Does the form of the baseline hazard matter?"
    ),
    "censoring": Kind(
        sensitivity.censoring,
        "informative dropout",
        "What if those who dropped out were at a different risk?",
    ),
    "confounding": Kind(
        sensitivity.confounding,
        "an unmeasured confounder",
        "Could an unmeasured confounder explain it?",
    ),
    "adjustment": Kind(
        sensitivity.adjustment, "fewer adjustments", "Does the choice of covariates matter?"
    ),
    "influence": Kind(
        sensitivity.influence,
        "parts of the cohort left out",
        "Does it rest on a small part of the cohort?",
    ),
    "scenarios": Kind(
        sensitivity.scenarios,
        "the study's own scenarios",
        "Does it hold in other versions of the analysis?",
    ),
}
DEFAULT_STUDIES = ["priors", "confounding"]
_SCENARIO_KEYS = {
    "confounding": ("strength", "exposed", "unexposed"),
    "scenarios": ("formula", "subset", "priors", "intervals", "ties"),
}


def read_ph_options(value: object) -> Options | None:
    """The keywords of `check_ph`, or `None` if the study turns it off."""
    if isinstance(value, bool):
        return {} if value else None
    return check_table("[proportional_hazards]", value, keywords(check_ph))


def read_sensitivity(value: object) -> dict[str, Options]:
    """The keywords of each sensitivity study, from a table of them or a list of their names."""
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        value = {name: {} for name in value}
    if not isinstance(value, dict):
        raise OptionError(
            'sensitivity is a list of studies, such as ["priors"], or a table for each under a '
            f"heading such as [sensitivity.priors]; not {value!r}."
        )
    check_table("[sensitivity]", value, STUDIES)
    return {name: _read_study(name, table) for name, table in value.items()}


def _read_study(name: str, table: object) -> Options:
    where = f"sensitivity.{name}"
    options = check_table(f"[{where}]", table, keywords(STUDIES[name].run))
    if name == "scenarios" and "scenarios" not in options:
        raise OptionError(
            f'[{where}] needs scenarios, such as scenarios."under 70" = {{ subset = "age < 70" }}.'
        )
    try:
        if "smoothing" in options:
            options["smoothing"] = _read_smoothing(options["smoothing"])
        # Scenarios of any other kind are refused by the study itself, with an example.
        if isinstance(scenarios := options.get("scenarios"), dict):
            options["scenarios"] = {
                label: _read_scenario(name, f"The scenario {label!r} of [{where}]", choices)
                for label, choices in scenarios.items()
            }
    except PriorError as refusal:
        raise PriorError(f"In [{where}]: {refusal}") from None
    return options


def _read_smoothing(value: object) -> object:
    return [read_prior(one) for one in value] if isinstance(value, list) else read_priors(value)


def _read_scenario(study: str, where: str, table: object) -> Options:
    if study == "priors":
        return read_priors(table)
    choices = check_table(where, table, _SCENARIO_KEYS[study])
    if study == "confounding":
        return {key: read_prior(v) if isinstance(v, dict) else v for key, v in choices.items()}
    return {key: read_priors(v) if key == "priors" else v for key, v in choices.items()}
