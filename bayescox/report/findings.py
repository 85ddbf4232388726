"""What a study found, in words for a reader who is not a statistician."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from bayescox.checks.proportional_hazards import CONSTANT, TRIVIAL, UNCLEAR, VARIES
from bayescox.data.design import Design
from bayescox.data.encoding import EncodedTerm
from bayescox.display import format_level, format_ratio
from bayescox.errors import listing, series
from bayescox.report.study_checks import STUDIES
from bayescox.sensitivity.result import SIDES, Sensitivity, estimates_of, side, tips
from bayescox.sensitivity.study import find_term

if TYPE_CHECKING:
    from bayescox.report.run import StudyResult

_MOST_LEVELS = 6
_CONVINCING = 0.01


class Finding(NamedTuple):
    topic: str
    text: str


def summarise(result: "StudyResult") -> list[Finding]:
    """The findings, most important first. None names a subject."""
    about, design = result.study.source.about, result.fit.design
    texts = {"Simulated data": about.origin if about and about.simulated else ""}
    if result.coefficient is None:
        texts["Main result"] = "The model has no covariates, so there are no hazard ratios."
    else:
        term, _ = find_term(design, result.coefficient)
        texts |= {
            "Main result": _main_result(result, term, result.coefficient),
            "Other covariates": _other_covariates(result, term),
            "Classical analysis": _classical(result),
            "Over time": _over_time(result),
            "Sensitivity": _robustness(result),
        }
    if not result.fit.health.ok:
        texts = {"Do not rely on these figures yet": " ".join(result.fit.health.problems)} | texts
    return [Finding(topic, text) for topic, text in texts.items() if text]


def spell_probability(p: float) -> str:
    """A posterior probability, with no more certainty than some thousands of draws can give."""
    if not 0.001 <= p <= 0.999:
        return "over 99.9%" if p > 0.5 else "under 0.1%"
    return f"{p:.0%}" if 0.05 <= p <= 0.95 else f"{p:.1%}"


def _main_result(result: "StudyResult", term: EncodedTerm, coefficient: str) -> str:
    design, level = result.fit.design, result.study.level
    summary = result.fit.summary(level)
    if design.encoding.is_basis(term.term):
        return (
            f"The effect of {term.term.name!r} is a curve, whose coefficients have no meaning one "
            "by one. bc.plot.shape draws it."
        )
    whole = result.study.term != coefficient and len(term.names) <= _MOST_LEVELS
    names = term.names if whole else [coefficient]
    if len(term.term.variables) > 1 or tuple(term.names) != term.labels:
        sentences = [f"For {name!r}: {_ratio(summary.loc[name], level)}." for name in names]
    else:
        sentences = [_effect(_contrast(design, term, n), summary.loc[n], level) for n in names]
        sentences[0] = sentences[0].replace("the hazard is", "the hazard (the event rate) is", 1)
    others = [one for one in design.formula.terms if one != term.term]
    if shared := [one.name for one in others if one.columns & term.term.columns]:
        sentences.append(
            f"The model also has {listing(shared)}, so this is not the whole effect: it is the "
            "part that remains when those terms are zero."
        )
    if result.fit.cox.maximum.unbounded[term.coefficients].any():
        sentences.append("The data bound it on one side only, so its size rests on the prior.")
    if term.term.form.kind == "smooth":
        sentences.append("The effect may change with time, and this is its average.")
    adjusted = [one.name for one in others if one.name not in shared]
    adjusted += [part.label for part in design.formula.strata]
    sentences.append(f"This allows for {listing(adjusted)}." if adjusted else "")
    return " ".join(filter(None, sentences))


def _contrast(design: Design, term: EncodedTerm, name: str) -> str:
    """What a coefficient compares, as the opening of a sentence."""
    if term.reference:
        return f"For {name} compared with {term.reference}"
    if _is_indicator(design, name):
        return f"For {name} = 1 compared with {name} = 0"
    return f"For each extra unit of {name}"


def _effect(contrast: str, row: pd.Series, level: float) -> str:
    hr, direction = row["hr"], "higher" if row["hr"] > 1 else "lower"
    size = (
        f"{hr:,.{int(hr < 10)}f} times as high"
        if hr >= 2
        else f"{_percent(abs(hr - 1))} {direction}"
    )
    chance = spell_probability(row["prob_above_1"] if hr > 1 else 1 - row["prob_above_1"])
    claim = f"the hazard is an estimated {size}"
    if not side(row):
        claim += ", but the data leave the direction open"
    return (
        f"{contrast}, {claim} ({_ratio(row, level)}). The probability that it is {direction} at "
        f"all is {chance}."
    )


def _ratio(row: pd.Series, level: float) -> str:
    estimate, limits = format_ratio(row["hr"], row["lower"], row["upper"]).split(" (")
    return f"hazard ratio {estimate}, {format_level(level)} credible interval {limits[:-1]}"


def _percent(share: float) -> str:
    return (
        np.format_float_positional(100 * share, 2 + (share > 0.99), fractional=False, trim="-")
        + "%"
    )


def _other_covariates(result: "StudyResult", term: EncodedTerm) -> str:
    design, summary = result.fit.design, result.fit.summary(result.study.level)
    others = [one for one in design.encoding.terms if one is not term]
    plain = [one for one in others if _stands_alone(design, one)]
    found: dict[int, list[str]] = {1: [], -1: [], 0: []}
    for one in plain:
        for name in one.names:
            sign = int(side(summary.loc[name]))
            if one.reference or not sign:
                found[sign].append(repr(name))
            else:
                found[sign].append(
                    f"{name!r} = 1" if _is_indicator(design, name) else f"higher {name!r}"
                )
    phrases = {
        1: "The hazard is higher with",
        -1: "The hazard is lower with",
        0: "The direction is not clear for",
    }
    sentences = [f"{phrases[sign]} {series(names)}." for sign, names in found.items() if names]
    if rest := [one.term.name for one in others if one not in plain]:
        sentences.append(f"No single hazard ratio sums up {listing(rest)}.")
    return " ".join(sentences)


def _stands_alone(design: Design, term: EncodedTerm) -> bool:
    """Whether each of a term's coefficients is a hazard ratio that can be read by itself."""
    shares = sum(bool(one.columns & term.term.columns) for one in design.formula.terms) > 1
    simple = len(term.term.variables) == 1 and tuple(term.names) == term.labels
    return simple and not shares and not design.encoding.is_basis(term.term)


def _is_indicator(design: Design, name: str) -> bool:
    return bool(np.isin(design.x[:, design.names.get_loc(name)], (0, 1)).all())


def _classical(result: "StudyResult") -> str:
    table = result.comparison.table
    bayes, cox = (
        side({limit: table[f"{method}_{limit}"] for limit in ("lower", "upper")})
        for method in ("bayes", "cox")
    )
    split = table.index[(bayes == 0) != (cox == 0)]
    remark = f" For {listing(split)}, only one of the two intervals includes 1."
    return result.comparison.reading + remark * (len(split) > 0)


def _over_time(result: "StudyResult") -> str:
    if (check := result.proportional_hazards) is None:
        failed = "proportional_hazards" in result.failures
        return "The Bayesian check of proportional hazards could not be made." * failed
    table = check.table
    constant = [
        term.name for term in result.fit.design.formula.terms if term.form.kind == "constant"
    ]
    verdict, fixed = table["verdict"], table.index.isin(constant)
    ignored, allowed = (verdict == VARIES) & fixed, (verdict == VARIES) & ~fixed
    sure = table[["bayes_p", "schoenfeld_p"]].min(axis=1) < _CONVINCING
    unclear, unconfirmed = verdict == UNCLEAR, (table["schoenfeld_p"] < 0.05) & ~table["bayes_flag"]
    changes = "hazard ratio changes over time for {}"
    phrases = {
        f"The {changes}, so a single figure there is only an average.": ignored & sure,
        f"There is some evidence that the {changes}.": ignored & ~sure,
        f"The {changes}, which the model allows.": allowed,
        "The hazard ratio changes too little to matter for {}.": verdict == TRIVIAL,
        "The hazard ratio is steady for {}.": verdict == CONSTANT,
        "There is no clear change over time for {}, but the data cannot rule one out.": unclear,
        "The classical test alone finds a trend for {}.": unconfirmed,
    }
    return " ".join(
        phrase.format(listing(table.index[which]))
        for phrase, which in phrases.items()
        if which.any()
    )


def _robustness(result: "StudyResult") -> str:
    by_coefficient: dict[str, dict[str, Sensitivity]] = {}
    for name, study in result.sensitivity.items():
        by_coefficient.setdefault(study.coefficient, {})[name] = study
    sentences = [_verdicts(name, studies) for name, studies in by_coefficient.items()]
    if failed := [name for name in result.failures if name in STUDIES]:
        sentences.append(f"There is no result for {listing(failed)}.")
    return " ".join(sentences)


def _verdicts(coefficient: str, studies: dict[str, Sensitivity]) -> str:
    holds, changes, empty = [], [], []
    for name, study in studies.items():
        estimates, assumption = estimates_of(study), STUDIES[name].assumption
        if len(estimates) < 2:
            empty.append(assumption)
        elif tipped := tips(estimates).sum():
            changes.append(f"{assumption} ({tipped:,} of {len(estimates) - 1:,} scenarios)")
        else:
            holds.append(assumption)
    where = SIDES[side(estimates)[0]]
    phrases = {
        "That holds in every scenario tried with": holds,
        "It can change with": changes,
        "No scenario gave an estimate with": empty,
    }
    return " ".join(
        [
            f"The interval for {coefficient!r} {where}.",
            *(f"{phrase} {series(names)}." for phrase, names in phrases.items() if names),
        ]
    )
