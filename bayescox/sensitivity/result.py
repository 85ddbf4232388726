"""The result of every sensitivity study, and the sentence that sums it up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescox.display import Block, Printable, format_level, format_ratio
from bayescox.errors import listing

BASE = "base"
_ROWS_SHOWN = 15
_ESS_NOTE = (
    "The least ess is over all of a fit's parameters; summary() gives each coefficient's own."
)
SIDES = {-1: "is below 1", 0: "includes 1", 1: "is above 1"}
# The Monte Carlo error of a normal posterior's 2.5% point, in SDs, for an ESS of 1.
_ERROR_OF_LIMIT = 2.7


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Printable):
    """A posterior under other assumptions, as every study in `bc.sensitivity` returns it.

    `table` has a row for each scenario and coefficient, the scenario `"base"` first:
    `scenario coefficient coef sd hr lower upper`, then the change from the base fit, the Cox
    estimate, the method and the sampler's health. `conclusion` says in words whether the
    interval of `coefficient` keeps its side of 1. `tipping_point` is where it stops doing so,
    if the study has a sweep that gets there. `details` holds the study's further tables.
    """

    title: str
    facts: Mapping[str, str]
    coefficient: str
    level: float
    table: pd.DataFrame
    findings: Sequence[str]
    tipping_point: float | None
    details: Mapping[str, pd.DataFrame]

    @property
    def holds(self) -> bool:
        """Whether some scenario ran, and each that did leaves the interval on its side of 1."""
        rows = estimates_of(self)
        return len(rows) > 1 and not tips(rows).any()

    @property
    def conclusion(self) -> str:
        """Whether the result holds, and where it tips."""
        return " ".join([*self._verdict(), *self.findings])

    @property
    def cautions(self) -> list[str]:
        """The scenarios that failed, and those whose draws cannot be trusted."""
        tables = [self.table, *(table for table in self.details.values() if "scenario" in table)]
        rows = pd.concat(tables).drop_duplicates("scenario")
        failed = rows["method"] == "failed"
        cautions = [
            f"The scenario {name!r} failed. {note}"
            for name, note in rows.loc[failed, ["scenario", "note"]].to_numpy()[:_ROWS_SHOWN]
        ]
        if len(doubtful := rows["scenario"][~rows["healthy"] & ~failed]):
            cautions.append(
                f"The draws are not healthy for {listing(doubtful)}: see the columns ess, r_hat, "
                "divergences and note. More draws in bc.fit help most."
            )
        return cautions

    def formatted(self) -> pd.DataFrame:
        """The coefficient of interest in each scenario, as text for a paper."""
        rows = self.table[self.table["coefficient"] == self.coefficient]
        return self._in_words(rows, f"{format_level(self.level)} interval", counts=True)

    def _verdict(self) -> list[str]:
        rows = estimates_of(self)
        base, others, sides = rows.iloc[0], rows.iloc[1:], side(rows)
        sentences = [
            f"The hazard ratio of {self.coefficient!r} is {spell_ratio(base)}: its "
            f"{format_level(self.level)} interval {SIDES[sides[0]]}."
        ]
        changed, count = rows[tips(rows)], len(others)
        if count == 0:
            sentences.append("No scenario gave an estimate to compare with it.")
        elif changed.empty and count == 1:
            only = others.iloc[0]
            sentences.append(f"That holds in {only['scenario']!r}, with {spell_ratio(only)}.")
        elif changed.empty:
            every = "both" if count == 2 else f"all {count:,}"
            span = spell_span(others["hr"].to_numpy(), base)
            sentences.append(f"That holds in {every} scenarios, with estimates of {span}.")
        else:
            worst = changed.iloc[changed["change"].abs().argmax()]
            sentences.append(
                f"That does not hold in {len(changed):,} of {count:,} scenario{'s' * (count > 1)}: "
                f"{'the furthest, ' * (len(changed) > 1)}{worst['scenario']!r}"
                f"{',' * (len(changed) > 1)} gives {spell_ratio(worst)}."
            )
        if missing := self.table["scenario"].nunique() - len(rows):
            sentences.append(f"There is no estimate of it from {missing:,} more.")
        error = _ERROR_OF_LIMIT * base["sd"] / np.sqrt(base["ess"])
        if abs(margin(base["lower"], base["upper"], sides[0])) < 2 * error:
            sentences.append("A limit is within Monte Carlo error of 1, so little can tip it.")
        return sentences

    def _describe(self) -> tuple[str, Sequence[Block]]:
        table = self.table
        rows = table[table["coefficient"] == self.coefficient]
        heading = f"Hazard ratio of {self.coefficient!r}:"
        if len(rows) > _ROWS_SHOWN + 1:
            heading = f"{heading[:-1]}, in the {_ROWS_SHOWN} scenarios that move it most:"
            largest = rows["change"].iloc[1:].abs().nlargest(_ROWS_SHOWN).index
            rows = rows.loc[[rows.index[0], *largest]]
        blocks: list[Block] = [self.facts, heading, self._shown(rows), _ESS_NOTE]
        for name, detail in self.details.items():
            if "scenario" in detail:
                own = (detail["coefficient"] == self.coefficient) & (detail["scenario"] != BASE)
                detail = self._shown(detail[own])
            blocks += [f"details[{name!r}]:", detail]
        return self.title, [*blocks, self.conclusion, *self.cautions]

    def _shown(self, rows: pd.DataFrame) -> pd.DataFrame:
        shown = {
            "change": rows["change"].round(6).to_numpy() + 0.0,
            **{name: rows[name].to_numpy() for name in rows.columns.intersection(["dfbeta"])},
            "method": rows["method"].to_numpy(),
            "least ess": ["" if np.isnan(ess) else f"{ess:,.0f}" for ess in rows["ess"]],
        }
        counts = len(rows[["n", "n_events"]].dropna().drop_duplicates()) > 1
        return self._in_words(rows, format_level(self.level), counts).assign(**shown)

    @staticmethod
    def _in_words(rows: pd.DataFrame, interval: str, counts: bool) -> pd.DataFrame:
        records = rows.to_dict("records")
        words = {
            name: ["" if pd.isna(count) else f"{count:,}" for count in rows[column]]
            for name, column in ({"n": "n", "events": "n_events"} if counts else {}).items()
        }
        words[f"posterior HR ({interval})"] = [spell_ratio(row) for row in records]
        words[f"Cox HR ({interval})"] = [spell_ratio(row, "cox_") for row in records]
        return pd.DataFrame(words, pd.Index(rows["scenario"]))


def estimates_of(study: Sensitivity) -> pd.DataFrame:
    """The rows of a study for its coefficient, the fit's first, without scenarios that failed."""
    table = study.table
    return table[(table["coefficient"] == study.coefficient) & (table["method"] != "failed")]


def spell_ratio(row: Mapping[str, float], prefix: str = "") -> str:
    hr, lower, upper = (row[prefix + name] for name in ("hr", "lower", "upper"))
    return "" if np.isnan(hr) else format_ratio(hr, lower, upper)


def spell_span(ratios: np.ndarray, like: Mapping[str, float]) -> str:
    """The least and the greatest ratio, to the digits that the interval of `like` deserves."""
    ends = (np.nanmin(ratios), np.nanmax(ratios))
    spelt = (format_ratio(hr, like["lower"], like["upper"]).split()[0] for hr in ends)
    return " to ".join(dict.fromkeys(spelt))


def side(rows: pd.DataFrame | Mapping[str, float]) -> np.ndarray:
    """1 for an interval above 1, -1 for one below it, and 0 for one that includes it."""
    return np.greater(np.asarray(rows["lower"]), 1) * 1 - np.less(np.asarray(rows["upper"]), 1)


def tips(rows: pd.DataFrame) -> np.ndarray:
    """Which scenarios have an interval on another side of 1 than the first."""
    sides = side(rows)
    return (sides != sides[0]) & rows["hr"].notna().to_numpy()


def margin(lower: float, upper: float, wanted: int) -> float:
    """How far, on the log scale, an interval is from leaving the `wanted` side; negative if out."""
    with np.errstate(divide="ignore"):
        above, below = np.log(lower), -np.log(upper)
    return float({1: above, -1: below, 0: -max(above, below)}[int(wanted)])


def crossings(values: np.ndarray, margins: np.ndarray) -> list[tuple[float, float, float]]:
    """Each neighbouring pair of rising `values` between which `margins` changes sign.

    The middle number is where it does so, by interpolation in the log of the values.
    """
    known = np.isfinite(margins)
    values, margins = values[known], margins[known]
    found = []
    for k in np.flatnonzero((margins[:-1] > 0) != (margins[1:] > 0)):
        low, high, share = values[k], values[k + 1], margins[k] / (margins[k] - margins[k + 1])
        found.append((float(low), float(low * (high / low) ** share), float(high)))
    return found
