"""The section that asks whether the conclusion holds under other assumptions."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from bayescox import plot
from bayescox.display import format_level
from bayescox.report.blocks import Block, Heading, Table, Text, draw, or_reason
from bayescox.report.run import StudyResult
from bayescox.report.study_checks import STUDIES
from bayescox.sensitivity.result import Sensitivity, estimates_of, spell_ratio, tips


def sensitivity(result: StudyResult) -> Iterator[Block]:
    """Each study that was asked for, or the reason that it failed."""
    if result.coefficient is None:
        yield Text("The model has no covariates, so there is no hazard ratio to study.")
        return
    if not result.study.sensitivity:
        yield Text("No sensitivity study was asked for.")
        return
    yield Text(
        "Each study repeats the analysis under other assumptions. The conclusion holds if the "
        "interval stays below 1, above 1 or around 1, as it is in the main fit (base), and tips "
        "if it does not."
    )
    apology = "This study could not be computed."
    for name in result.study.sensitivity:
        yield Heading(STUDIES[name].question)
        if name in result.failures:
            yield Text(f"{apology} {result.failures[name]}", "caution")
        else:
            part = _influence if name == "influence" else _scenarios
            yield from or_reason(apology, part, result.sensitivity[name])


def _scenarios(study: Sensitivity) -> Iterator[Block]:
    # The page has one coefficient's rows, so advice on picking another is of no use here.
    yield Text(replace(study, findings=[f for f in study.findings if "term=" not in f]).conclusion)
    for caution in study.cautions:
        yield Text(caution, "caution")
    yield from draw(f"{study.title}.", plot.sensitivity, study)
    rows = study.table[study.table["coefficient"] == study.coefficient]
    level, records = format_level(study.level), rows.to_dict("records")
    cells = {
        f"Posterior HR ({level} interval)": [spell_ratio(row) for row in records],
        f"Cox HR ({level} interval)": [spell_ratio(row, "cox_") for row in records],
        "Method": list(rows["method"]),
    }
    yield Table(pd.DataFrame(cells, rows["scenario"]), "Scenario", fold="The scenarios as a table")


def _influence(study: Sensitivity) -> Iterator[Block]:
    """The study's own words, table and labels name patients, so only totals are taken from it."""
    rows, table = estimates_of(study), study.table[study.table["coefficient"] == study.coefficient]
    others = rows.iloc[1:]
    sentences = [f"The hazard ratio of {study.coefficient!r} is {spell_ratio(rows.iloc[0])}."]
    if len(others):
        tipped = tips(rows).sum()
        sentences.append(
            f"With each of {len(others):,} left out in turn, it runs from "
            f"{others['hr'].min():.4g} to {others['hr'].max():.4g}, and the conclusion "
            f"{f'tips in {tipped:,}' if tipped else 'holds in all'} of them."
        )
    sentences += [finding for finding in study.findings if finding.startswith("Only the ")]
    yield Text(" ".join(sentences))
    if doubtful := int((~table["healthy"].iloc[1:]).sum()):
        yield Text(
            f"The refit failed, or its draws were poor, for {doubtful:,} of them.", "caution"
        )
    nameless = replace(study, table=study.table.assign(scenario="", left_out=""))
    yield from draw(f"{study.title}. None is named in this report.", plot.influence, nameless)
