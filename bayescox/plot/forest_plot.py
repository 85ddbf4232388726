"""The forest plot: hazard ratios and their intervals, drawn and in columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayescox.classical.unadjusted import HazardRatioTable
from bayescox.data.contrasts import Steps, read_steps
from bayescox.data.encoding import Encoding
from bayescox.display import format_level, format_ratio
from bayescox.errors import OptionError
from bayescox.plot.canvas import check_axes, check_result, new_figure
from bayescox.plot.scales import label_ratios
from bayescox.plot.style import (
    BAND,
    COX,
    DASHED,
    FONT_SIZE,
    INK,
    LITERAL,
    MUTED,
    POSTERIOR,
    TIPPED,
    lines_of,
    text_width,
)

# Lengths are in points at the full font size.
_LINE = 11.0
_ROW_PADDING = 11.0
_GAP = 14.0
_INDENT = 9.0
_PANEL_WIDTH = 215.0
_ABOVE, _BELOW, _MARGIN = 34.0, 40.0, 8.0
_LABEL_CHARACTERS = 34
# An interval that runs past this ratio ends in an arrow, so that the others stay readable.
_WIDEST_RATIO = 100.0
_WIDEST_ESTIMATE = 1e12


class Row(NamedTuple):
    """A coefficient, a reference level, or the heading of a factor's levels."""

    label: str
    term: int
    coefficient: str | None = None
    is_reference: bool = False
    is_level: bool = False
    is_marked: bool = False

    @property
    def lines(self) -> list[str]:
        return lines_of(self.label, _LABEL_CHARACTERS) or [""]

    @property
    def height(self) -> float:
        return _LINE * len(self.lines) + _ROW_PADDING / (1 if self.coefficient else 2)

    @property
    def weight(self) -> str:
        return "normal" if self.is_level else "bold"


class Series(NamedTuple):
    """One fit's `hr lower upper` by coefficient, and how to draw them."""

    name: str
    ratios: pd.DataFrame
    colour: str
    fill: str
    marker: str
    symbol: str

    @classmethod
    def posterior(cls, ratios: pd.DataFrame) -> "Series":
        return cls("Posterior", ratios, POSTERIOR, POSTERIOR, "o", "●")

    @classmethod
    def cox(cls, ratios: pd.DataFrame) -> "Series":
        return cls("Cox", ratios, COX, "white", "s", "□")


def ratios_of(table: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The `hr lower upper` that a table has under a prefix."""
    names = ["hr", "lower", "upper"]
    return table[[prefix + name for name in names]].set_axis(names, axis=1)


def forest(
    result: Any,
    ax: Axes | None = None,
    *,
    level: float | None = None,
    per: Steps | None = None,
) -> Axes:
    """Draw hazard ratios with their intervals on a log axis, and return the axes.

    An arrow marks an interval that runs off the axis, or an infinite Cox estimate.

    Parameters
    ----------
    result
        From `bc.fit` or `bc.compare_with_cox`, for the posterior beside the Cox fit; or from
        `bc.coxph`, for the Cox fit alone; or from `bc.hazard_ratio_table`, for unadjusted beside
        adjusted.
    ax
        Where to draw; the labels and numbers share its space. By default, a new figure to fit.
    level
        Of the intervals. By default that of the comparison, or 0.95.
    per
        The step that a measurement's ratio is for, such as `{"age": 10}`. By default, one unit.

    Examples
    --------
    >>> import bayescox as bc
    >>> import matplotlib.pyplot as plt
    >>> fit = bc.coxph("Surv(time, status) ~ celltype + karno", bc.datasets.load("veteran"))
    >>> ax = bc.plot.forest(fit)
    >>> ax.get_xscale()
    'log'
    >>> plt.close(ax.figure)
    """
    if isinstance(result, Mapping):
        raise OptionError(
            "forest draws one fit. For one hazard ratio across several, use "
            "bc.plot.scenarios(bc.sensitivity.across_fits(fits))."
        )
    plot = Forest.of(result, level)
    if per is not None:
        plot = plot.per(*read_steps(getattr(result, "fit", result).design.encoding, per))
    return plot.draw(plot.add_axes(new_figure()) if ax is None else check_axes(ax))


@dataclass(frozen=True)
class Forest:
    """Rows of intervals, with their labels on the left and their numbers on the right."""

    rows: list[Row]
    series: list[Series]
    level: float
    title: str = "Hazard ratio (log scale)"

    @classmethod
    def of(cls, result: Any, level: float | None) -> "Forest":
        check_result("forest", result, "BayesFit", "CoxComparison", "CoxFit", "HazardRatioTable")
        fit = getattr(result, "fit", result)
        cox = getattr(fit, "cox", fit)
        if cox.design.names.empty:
            raise OptionError("The model has no covariates, so there is no hazard ratio to draw.")
        level = getattr(result, "level", 0.95) if level is None else level
        if isinstance(result, HazardRatioTable):
            if level != result.level:
                raise OptionError("Give level= to bc.hazard_ratio_table, which made the intervals.")
            series = [
                Series(
                    "Unadjusted", ratios_of(result.table, "unadjusted_"), MUTED, "white", "o", "○"
                ),
                Series("Adjusted", ratios_of(result.table, "adjusted_"), COX, COX, "s", "■"),
            ]
        else:
            series = [] if fit is cox else [Series.posterior(fit.summary(level))]
            series.append(Series.cox(cox.summary(level)))
        return cls(list(_rows(cox.design.encoding)), series, level)

    def per(self, powers: np.ndarray, notes: Mapping[str, str]) -> "Forest":
        """The same plot, with the ratios of some measurements for a step other than one unit."""
        rows = [r._replace(label=r.label + notes.get(r.coefficient or "", "")) for r in self.rows]
        series = [
            s._replace(ratios=ratios_of(s.ratios, "").pow(powers, axis=0)) for s in self.series
        ]
        return replace(self, rows=rows, series=series)

    @cached_property
    def edges(self) -> np.ndarray:
        """Where each row starts, counting down, and where the last one ends."""
        return np.cumsum([0, *(row.height for row in self.rows)])

    @property
    def middles(self) -> np.ndarray:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def heading(self, series: Series) -> str:
        return f"{series.symbol} {series.name}\nHR ({format_level(self.level)} interval)"

    def cells(self, series: Series) -> list[str]:
        ratios = series.ratios[["hr", "lower", "upper"]]
        return [
            format_ratio(*ratios.loc[row.coefficient])
            if row.coefficient and not np.isnan(ratios.loc[row.coefficient, "hr"])
            else "reference" * row.is_reference
            for row in self.rows
        ]

    @cached_property
    def widths(self) -> list[float]:
        """Of the labels, and then of each column of numbers, with the gap beside the panel."""
        labels = [
            text_width(line, row.weight) + _INDENT * row.is_level
            for row in self.rows
            for line in row.lines
        ]
        columns = [
            [
                *map(text_width, self.cells(one)),
                *(text_width(s, "bold") for s in self.heading(one).split("\n")),
            ]
            for one in self.series
        ]
        return [max(column) + _GAP for column in (labels, *columns)]

    def add_axes(self, figure: Figure, spare: float = 0) -> Axes:
        """Size an empty figure for this plot and `spare` points below it, and give it axes."""
        width, height = sum(self.widths) + _PANEL_WIDTH, self.edges[-1]
        below = _BELOW + spare + _LINE * self.title.count("\n")
        whole = np.array([width + 2 * _MARGIN, height + _ABOVE + below])
        figure.set_layout_engine("none")
        figure.set_size_inches(*whole / 72)
        return figure.add_axes(tuple(np.array([_MARGIN, below, width, height]) / np.tile(whole, 2)))

    def draw(self, ax: Axes) -> Axes:
        widths = self.widths
        scale = _make_room(ax, widths[0], sum(widths[1:]), self.edges[-1])
        low, high = self._limits()
        ax.set(xscale="log", xlim=(low, high), ylim=(self.edges[-1], 0), yticks=[])
        label_ratios(ax.xaxis)
        ax.set_xlabel(self.title, color=INK, size=FONT_SIZE * scale, **LITERAL)
        ax.tick_params(axis="x", color=MUTED, labelcolor=INK, labelsize=FONT_SIZE * scale)
        ax.grid(False)
        ax.spines[["left", "top", "right"]].set_visible(False)
        ax.spines["bottom"].set_color(MUTED)
        ax.axvline(1, color=MUTED, linewidth=0.8, linestyle=DASHED, zorder=1)
        for row, top, bottom in zip(self.rows, self.edges, self.edges[1:], strict=False):
            if row.term % 2 == 0:
                ax.axhspan(top, bottom, color=BAND, linewidth=0, zorder=0, antialiased=False)
        for place, series in enumerate(self.series):
            shift = (place - (len(self.series) - 1) / 2) * 8
            self._draw_intervals(ax, series, self.middles + shift, scale)
        references = self.middles[[row.is_reference for row in self.rows]]
        ax.plot(np.ones(len(references)), references, "D", color=MUTED, markersize=3.5 * scale)
        self._write_columns(ax, widths, scale)
        return ax

    def _limits(self) -> tuple[float, float]:
        ratios = pd.concat([series.ratios[["hr", "lower", "upper"]] for series in self.series])
        ratios = ratios[(ratios["hr"] > 0) & (ratios["hr"] < np.inf)]
        estimates = np.append(ratios["hr"], 1).clip(1 / _WIDEST_ESTIMATE, _WIDEST_ESTIMATE)
        least = min(1 / _WIDEST_RATIO, estimates.min() / 2)
        most = max(_WIDEST_RATIO, estimates.max() * 2)
        ends = np.append(ratios, [1] if len(ratios) else [0.1, 10]).clip(least, most)
        low, high = np.nanmin(ends), np.nanmax(ends)
        margin = (high / low) ** 0.06
        return low / margin, high * margin

    def _draw_intervals(self, ax: Axes, series: Series, heights: np.ndarray, scale: float) -> None:
        y = heights[[row.coefficient is not None for row in self.rows]]
        hr, lower, upper = series.ratios[["hr", "lower", "upper"]].to_numpy().T
        low, high = ax.get_xlim()
        has_interval = (hr > 0) & np.isfinite(hr) & ~np.isnan(lower)
        ends = np.clip([lower, upper], low, high)[:, has_interval]
        ax.hlines(y[has_interval], *ends, color=series.colour, linewidth=1.4 * scale, zorder=2)
        look: dict[str, Any] = {"color": series.colour, "markersize": 5 * scale, "zorder": 3}
        shown = (low <= hr) & (hr <= high)
        fill, name = series.fill, series.name
        ax.plot(hr[shown], y[shown], series.marker, markerfacecolor=fill, label=name, **look)
        below, above = np.where(has_interval, [lower, upper], hr)
        for marker, edge, beyond in (("<", low, below < low), (">", high, above > high)):
            if beyond.any():
                ax.plot(np.full(beyond.sum(), edge), y[beyond], marker, clip_on=False, **look)

    def _write_columns(self, ax: Axes, widths: list[float], scale: float) -> None:
        def write(text: str, side: int, across: float, y: float, up: int = 0, **look: Any) -> None:
            look = {"va": "center" if "\n" in text else "center_baseline", "color": INK, **look}
            ax.annotate(
                text,
                (side, y),
                (across * scale, up * scale),
                xycoords=ax.get_yaxis_transform(),
                textcoords="offset points",
                annotation_clip=False,
                size=FONT_SIZE * scale,
                **LITERAL,
                **look,
            )

        for row, y in zip(self.rows, self.middles, strict=True):
            look: dict[str, Any] = {"weight": row.weight, "color": TIPPED if row.is_marked else INK}
            write("\n".join(row.lines), 0, _INDENT * row.is_level - widths[0], y, **look)
        for place, series in enumerate(self.series, start=1):
            across = sum(widths[1:place]) + _GAP
            write(
                self.heading(series),
                1,
                across,
                0,
                up=4,
                va="bottom",
                color=series.colour,
                weight="bold",
            )
            for row, y, cell in zip(self.rows, self.middles, self.cells(series), strict=True):
                if cell:
                    write(cell, 1, across, y, color=MUTED if row.is_reference else INK)


def _rows(encoding: Encoding) -> Iterator[Row]:
    for place, encoded in enumerate(encoding.terms):
        name, form, reference = encoded.term.name, encoded.term.form, encoded.reference
        note = " (average over time)" if form.kind == "smooth" else ""
        if reference and len(encoded.term.variables) == 1 and not form.is_parametric:
            yield Row(name + note, place)
            yield Row(reference[len(name) + 1 : -1], place, is_reference=True, is_level=True)
            for coefficient in encoded.names:
                yield Row(coefficient[len(name) + 1 : -1], place, coefficient, is_level=True)
        elif len(encoded.names) == 1 and not reference:
            yield Row(encoded.names[0] + note, place, encoded.names[0])
        else:
            yield Row(name + note, place)
            if reference:
                yield Row(reference, place, is_reference=True, is_level=True)
            for coefficient in encoded.names:
                yield Row(coefficient, place, coefficient, is_level=True)


def _make_room(ax: Axes, left: float, right: float, height: float) -> float:
    """Narrow `ax` to leave room for text on both sides. Returns how much to shrink that text."""
    across, down = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    scale = min(1, across / (left + right + 0.7 * _PANEL_WIDTH), 1.25 * down / height)
    shares = np.array([left, across / scale - left - right, right]) * scale / across
    if (cell := ax.get_subplotspec()) is None:
        x, y, width, tall = ax.get_position().bounds
        ax.set_position((x + shares[0] * width, y, shares[1] * width, tall))
        # set_position takes the axes out of `bbox_inches="tight"`, which notebooks use.
        ax.set_in_layout(True)
    elif not ax.figure.get_constrained_layout():
        # Constrained layout makes room by itself. tight_layout would undo set_position.
        ax.set_subplotspec(cell.subgridspec(1, 3, width_ratios=shares, wspace=0)[1])
    return scale
