"""The sections that describe the patients before any model: the cohort, and its survival."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayescox import plot
from bayescox.classical.characteristics import baseline_table
from bayescox.classical.curves import conditional
from bayescox.classical.kaplan_meier import kaplan_meier, median_follow_up
from bayescox.data.design import Design
from bayescox.data.groups import thirds
from bayescox.display import format_level
from bayescox.errors import BayesCoxWarning, DataError, OptionError
from bayescox.report.attempts import Failure, attempt
from bayescox.report.blocks import Block, Facts, Table, Text, draw, or_reason
from bayescox.report.run import StudyResult
from bayescox.sensitivity.study import find_term

_MOST_GROUPS = 12
_FEW_VALUES = 4
_NO_LIMITS = " (not reached to not reached)"


def cohort(result: StudyResult) -> Iterator[Block]:
    """The counts, the length of follow-up, and the covariates by group."""
    design, about = result.fit.design, result.study.source.about
    facts = {name: value for name, value in design.facts().items() if name != "Formula"}
    formula = _formula(design, "1")
    if design.start is not None and design.subject is None and not design.guess_split():
        start, stop, event = (part.text for part in design.formula.outcome)
        formula = f"Surv(({stop}) - ({start}), {event}) ~ 1"
    follow_up = attempt(median_follow_up, formula, design.frame, **_roles(design))
    if not isinstance(follow_up, Failure):
        median = _time(follow_up["median"].iloc[0], result.study.time_unit)
        facts["Median follow-up"] = f"{median}, by the reverse Kaplan-Meier method"
    yield Facts(facts)
    yield from or_reason("The covariates could not be tabulated.", _characteristics, result)
    meanings = about.columns if about else {}
    codes = {name: meanings[name] for name in design.formula.columns if name in meanings}
    codes |= {name: " ".join(made.text.split()) for name, made in result.study.columns.items()}
    if codes:
        yield Text("; ".join(f"{name}: {meaning}" for name, meaning in codes.items()) + ".", "note")


def survival(result: StudyResult) -> Iterator[Block]:
    """Kaplan-Meier curves and medians, by the groups of the term of interest."""
    design, unit, level = result.fit.design, result.study.time_unit, result.study.level
    rows, groups = _grouped_rows(result)
    formula = _formula(design, f"factor({groups})" if groups else "1")
    with warnings.catch_warnings(action="ignore", category=BayesCoxWarning):
        curves = kaplan_meier(formula, rows, level=level, **_roles(design))
    given = result.study.given
    caption = "The share who are still free of the event, with no adjustment for other covariates."
    if given is None and (sparse := curves.counts.last_sparse_event) is not None:
        given = _rounded_up(sparse, np.ptp(design.stop))
        caption += " Few had entered at first."
    if given is not None:
        if given >= (end := design.stop.max()):
            raise OptionError(f"given is {given:.10g}, and follow-up ends at {end:.10g}.")
        start = f"{given:.10g} {unit or ''}".strip()
        caption += f" The curves, events and medians are for those who survive {start}."
    shown = conditional(curves, given)
    medians, counts = shown.medians, shown.table.groupby("group")["events"].sum()
    _check_groups(len(medians), groups)
    heading = f"Median survival{f', in {unit}' * bool(unit)}"
    cells = {
        "Events": [f"{count:,.10g}" for count in counts],
        f"{heading} ({format_level(level)} confidence interval)": [
            f"{_time(median)} ({_time(lower)} to {_time(upper)})".removesuffix(_NO_LIMITS)
            for median, lower, upper in medians.to_numpy()
        ],
    }
    yield from draw(caption, plot.kaplan_meier, curves, time_unit=unit, given=given)
    yield Table(pd.DataFrame(cells, medians.index), "Group")
    yield from (Text(caution, "caution") for caution in shown.cautions)


def _characteristics(result: StudyResult) -> Iterator[Block]:
    design = result.fit.design
    rows, groups = _grouped_rows(result)
    if not (variables := [text for text in _variables(design) if text != groups]):
        return
    note = "Cells are mean (SD) or count (%)."
    if design.subject is not None and design.start is not None:
        rows = rows.iloc[pd.Series(design.start).groupby(design.subject).idxmin().to_numpy()]
        note += " Each subject is described at the start of follow-up."
    if design.weights_column is not None:
        note += " Each row counts once here, whatever its weight."
    table = baseline_table(f"{groups or ''} ~ {' + '.join(variables)}", rows)
    _check_groups(len(table.sizes) - 1, groups)
    yield Table(table.formatted().drop(columns="p", errors="ignore"), "Covariate")
    yield Text(note, "note")


def _variables(design: Design) -> list[str]:
    """The model's factors, and the columns behind its other variables."""
    texts = []
    for variable, coding in design.encoding.codings.items():
        if coding.levels is None:
            texts += [f"`{column}`" for column in variable.columns]
        elif variable.function != "strata":
            texts.append(f"`{variable.column}`" if variable.column else variable.text)
    if len(design.strata) <= _MOST_GROUPS:
        texts += [f"factor({variable.text})" for variable in design.formula.strata]
    return list(dict.fromkeys(texts))


def _grouped_rows(result: StudyResult) -> tuple[pd.DataFrame, str | None]:
    """The fitted rows, and what to group them by, as a formula spells it."""
    design = result.fit.design
    if result.study.groups is not None:
        return result.data.iloc[design.source_rows], result.study.groups.text
    rows = design.frame
    if result.coefficient is None:
        return rows, None
    variable = find_term(design, result.coefficient)[0].term.variables[0]
    if (levels := design.encoding.codings[variable].levels) is not None:
        text = f"`{variable.column}`" if variable.column else variable.text
        return rows, text if len(levels) <= _MOST_GROUPS else None
    column, *others = variable.columns
    if others or not pd.api.types.is_numeric_dtype(rows[column]):
        return rows, None
    if rows[column].nunique() <= _FEW_VALUES:
        return rows, f"`{column}`"
    grouped = f"{column} group"
    return rows.assign(**{grouped: _in_thirds(rows[column], design.weights)}), f"`{grouped}`"


def _in_thirds(values: pd.Series, weights: np.ndarray) -> pd.Categorical:
    codes, cuts = thirds(values.to_numpy(dtype=float), weights)
    names = [f"{cut:.10g}" if len(f"{cut:.10g}") < 9 else f"{cut:.6g}" for cut in cuts]
    labels = [f"up to {names[0]}", *[f"over {names[0]}, to {names[-1]}"][: len(cuts) - 1]]
    return pd.Categorical.from_codes(codes, [*labels, f"over {names[-1]}"])


def _check_groups(count: int, groups: str | None) -> None:
    if count > _MOST_GROUPS:
        raise DataError(
            f"{groups} makes {count:,} groups, and a report shows at most {_MOST_GROUPS}. Group a "
            "measurement with cut()."
        )


def _formula(design: Design, right: str) -> str:
    return f"Surv({', '.join(part.text for part in design.formula.outcome)}) ~ {right}"


def _roles(design: Design) -> dict:
    return {"weights": design.weights_column, "id": design.id_column}


def _rounded_up(time: float, span: float) -> float:
    """A round time that is later by at most a twentieth of the `span`."""
    unit = 10 ** np.floor(np.log10(span / 20))
    return float(f"{np.ceil(time / unit - 1e-9) * unit:.10g}")


def _time(time: float, unit: str | None = None) -> str:
    if np.isnan(time):
        return "not reached"
    return f"{f'{time:,.0f}' if time >= 1000 else f'{time:.4g}'} {unit or ''}".strip()
