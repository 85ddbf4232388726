"""Sensitivity studies: the scenarios side by side, and where the conclusion tips."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayescox.display import format_level
from bayescox.errors import OptionError, check_choice
from bayescox.plot.canvas import check_axes, check_result, footnote, legend, new_figure, panel
from bayescox.plot.forest_plot import Forest, Row, Series, ratios_of
from bayescox.plot.marks import curve, name_extremes, points
from bayescox.plot.scales import label, log_axis, null_line, ratio_axis
from bayescox.plot.style import DASHED, INK, POSTERIOR, TIPPED, wrap
from bayescox.sensitivity.bias_bounds import matching_strength
from bayescox.sensitivity.result import tips

_MOST_SCENARIOS = 30
_MOST_LEFT_OUT = 10
# In points: the lower panel, and the room for its text on each side.
_HEIGHT, _LEFT, _RIGHT, _BELOW, _ABOVE = 175.0, 64.0, 20.0, 52.0, 36.0
_LEGEND_HEIGHT = 48.0


def sensitivity(study: Any) -> np.ndarray:
    """Draw any study of `bc.sensitivity` in full, and return an array of axes.

    The first panel is `scenarios`. Under it comes `tipping_point` or `influence`, if the study
    has one.
    """
    check_result("sensitivity", study, "Sensitivity")
    second = (
        influence if "left_out" in study.table else tipping_point if _has_sweep(study) else None
    )
    plot, figure = _forest(study, None), new_figure()
    first = plot.draw(plot.add_axes(figure, 0 if second is None else _BELOW + _HEIGHT + _ABOVE))
    _mark(first, plot)
    if second is None:
        return np.array([first])
    width, height = figure.get_size_inches() * 72
    box = (_LEFT / width, _BELOW / height, 1 - (_LEFT + _RIGHT) / width, _HEIGHT / height)
    return np.array([first, second(study, figure.add_axes(box))])


def scenarios(study: Any, ax: Axes | None = None, *, coefficient: str | None = None) -> Axes:
    """Draw a hazard ratio under each scenario of a study as a forest plot; return the axes.

    A scenario is marked "tips" if its interval is not on the same side of 1 as the fit's, whose
    estimate is the solid line. Of very many scenarios, those that move it most are shown.
    `coefficient` is by default the one that the study is about.
    """
    check_result("scenarios", study, "Sensitivity")
    plot = _forest(study, coefficient)
    ax = plot.draw(plot.add_axes(new_figure()) if ax is None else check_axes(ax))
    _mark(ax, plot)
    return ax


def tipping_point(study: Any, ax: Axes | None = None) -> Axes:
    """Draw how strong an assumption must be to overturn the conclusion; return the axes.

    For `priors` and `censoring` that is the hazard ratio along the sweep. For `confounding` it
    is the pairs of associations that would be enough, on which the E-values lie.
    """
    check_result("tipping_point", study, "Sensitivity")
    if not _has_sweep(study):
        raise OptionError(
            "This study has no sweep. Those of censoring, confounding and priors (with "
            "sweep=True) have one; draw any other with bc.plot.scenarios."
        )
    ax = panel(ax)
    if "e_values" in study.details:
        _draw_e_values(ax, study.details["e_values"].iloc[0])
    elif "factor" in study.table:
        _draw_sweep(ax, study, study.table, "factor", "Factor on the dropouts' hazard")
    else:
        name = "SD of a prior centred on no effect"
        _draw_sweep(ax, study, study.details["sweep"], "prior_sd", name)
    return ax


def influence(study: Any, ax: Axes | None = None) -> Axes:
    """Draw the change from leaving out each subject or centre; return the axes.

    It is set against the classical dfbeta, which predicts the dashed line. The largest are
    named, and any that tip the conclusion are marked.
    """
    check_result("influence", study, "Sensitivity")
    if "left_out" not in study.table:
        raise OptionError("influence takes the result of bc.sensitivity.influence.")
    rows = _rows(study.table, study.coefficient)
    rows = rows.assign(tips=tips(rows)).iloc[1:].dropna(subset="change")
    ax, y = panel(ax), rows["change"].to_numpy()
    x, tipped = rows["dfbeta"].to_numpy(dtype=float), rows["tips"].to_numpy()
    if np.isfinite(x).all():
        ax.axline((0, 0), slope=-1, color=INK, linewidth=0.8, linestyle=DASHED, zorder=1)
        label(ax.xaxis, "Classical dfbeta")
    else:
        x = np.arange(1.0, len(y) + 1)
        null_line(ax, 0)
        label(ax.xaxis, "Scenario (the Cox estimate is infinite, so there is no dfbeta)")
    points(ax, x[~tipped], y[~tipped], color=POSTERIOR, markersize=4, label="Conclusion holds")
    if tipped.any():
        points(ax, x[tipped], y[tipped], color=TIPPED, marker="D", markersize=4.5, label="It tips")
        legend(ax)
    if len(y):
        name_extremes(ax, x, y, rows["scenario"].to_numpy())
    ax.margins(0.07)
    label(ax.yaxis, "Change in the log hazard ratio")
    footnote(ax, wrap(f"{study.coefficient}: each of {len(y):,} left out in turn", 70, 2))
    return ax


def _has_sweep(study: Any) -> bool:
    return "factor" in study.table or bool({"sweep", "e_values"} & set(study.details))


def _rows(table: pd.DataFrame, coefficient: str) -> pd.DataFrame:
    return table[table["coefficient"] == coefficient].reset_index(drop=True)


def _forest(study: Any, coefficient: str | None) -> Forest:
    table = study.table
    coefficient = study.coefficient if coefficient is None else coefficient
    base = table[table["scenario"] == table["scenario"].iloc[0]]
    check_choice("coefficient", coefficient, base["coefficient"].tolist())
    rows = _rows(table, coefficient)
    rows, title = (
        rows.assign(tips=tips(rows)),
        wrap(f"Hazard ratio of {coefficient} (log scale)", 66, 3),
    )
    most = _MOST_LEFT_OUT if "left_out" in table else _MOST_SCENARIOS
    if len(rows) > most + 1:
        title += f"\nThe {most} of {len(rows) - 1:,} scenarios that move it most"
        moved = rows["change"].iloc[1:].abs().fillna(np.inf).nlargest(most).index
        rows = rows.loc[[0, *moved]]
    rows = rows.set_index("scenario")
    lines = []
    for place, (name, row) in enumerate(rows.iterrows()):
        doubt = "failed" if row["method"] == "failed" else "" if row["healthy"] else "poor draws"
        notes = ", ".join(note for note in ("tips" * row["tips"], doubt) if note)
        text = f"{name} ({notes})" if notes else str(name)
        lines.append(Row(text, place, str(name), is_level=place > 0, is_marked=row["tips"]))
    series = [Series.posterior(rows)]
    # A Cox column that is patchy, or the same in every row, would add nothing.
    cox = rows.loc[rows["method"] != "failed", "cox_hr"]
    if cox.notna().all() and cox.nunique() > 1:
        series.append(Series.cox(ratios_of(rows, "cox_")))
    return Forest(lines, series, study.level, title)


def _mark(ax: Axes, plot: Forest) -> None:
    ax.axvline(plot.series[0].ratios["hr"].iloc[0], color=POSTERIOR, linewidth=0.6, zorder=1)
    for row, top, bottom in zip(plot.rows, plot.edges, plot.edges[1:], strict=False):
        if row.is_marked:
            ax.axhspan(top, bottom, color=TIPPED, alpha=0.1, linewidth=0, zorder=0.5)


def _draw_sweep(ax: Axes, study: Any, table: pd.DataFrame, x: str, name: str) -> None:
    rows = _rows(table, study.coefficient)
    fitted = rows["hr"].iloc[0]
    rows = rows.astype({x: float}).dropna(subset=[x, "hr"]).sort_values(x)
    log_axis(ax, "x", f"{name} (log scale)")
    limits, text = rows[["lower", "upper"]], f"Posterior, with {format_level(study.level)} interval"
    curve(ax, rows[x], rows["hr"], limits, color=POSTERIOR, marker="o", markersize=3.5, label=text)
    ax.axhline(fitted, color=INK, linewidth=0.8, label="As fitted")
    ratio_axis(ax, "Hazard ratio (log scale)", np.append(limits, fitted))
    strip = _add_strip(ax)
    if (tip := study.tipping_point) is not None:
        ax.axvline(tip, ymax=1 - strip, color=TIPPED, linewidth=1, linestyle=DASHED)
        ax.plot(tip, 1, "D", color=TIPPED, markersize=6, label=f"Tipping point: {tip:.2g}")
    note = study.coefficient + ": no tipping point in this range" * (tip is None)
    if "Dropouts" in study.facts:
        note += f". Dropouts are {study.facts['Dropouts']}."
    footnote(ax, wrap(note, 100, 2))
    legend(ax, loc="upper left")


def _add_strip(ax: Axes) -> float:
    """Clear a strip for the legend above the curves and the line at 1; return its share of y."""
    share = min(_LEGEND_HEIGHT / (ax.bbox.height * 72 / ax.figure.dpi), 0.5)
    low, high = ax.get_ylim()
    ax.set_ylim(low, high * (high / low) ** (share / (1 - share)))
    return share


def _draw_e_values(ax: Axes, values: pd.Series) -> None:
    top = 1 + 3 * max(values["e_value"] - 1, 0.01)
    x = np.linspace(1, top, 400)
    for key, name, colour, marker in (
        ("e_value", "Estimate reaches 1", POSTERIOR, "o"),
        ("e_value_limit", "Interval reaches 1", TIPPED, "D"),
    ):
        if (value := values[key]) > 1:
            curve(ax, x, np.minimum(matching_strength(value, x), 10 * top), color=colour)
            ax.plot(value, value, marker, color=colour, label=f"{name}: E-value {value:.2f}")
    ax.set(xlim=(1, top), ylim=(1, top))
    label(ax.xaxis, "The confounder's risk ratio with the exposure")
    label(ax.yaxis, "Its risk ratio with the outcome")
    per = "" if values["per"] == 1 else f", per {values['per']:.3g} units"
    footnote(ax, wrap(f"{values.name}{per}: a confounder above a curve could be enough", 70, 2))
    legend(ax, loc="upper right")
