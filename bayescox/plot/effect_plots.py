"""One effect at a time, and the covariates behind the effects."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize

from bayescox.checks.shapes import fitted_shape
from bayescox.classical import correlations as correlation
from bayescox.classical.cox_fit import CoxFit
from bayescox.display import format_level, format_ratio
from bayescox.errors import FormulaError, OptionError
from bayescox.plot.canvas import check_result, footnote, legend, panel
from bayescox.plot.marks import band, curve
from bayescox.plot.scales import label, log_axis, name_ticks, ratio_axis
from bayescox.plot.style import COX, DASHED, FONT_SIZE, INK, MUTED, POSTERIOR, lettering

_MOST_RUG_MARKS = 200
_MOST_NUMBERED = 14
_MOST_CORRELATED = 80


def prior_posterior(
    fit: Any, coefficient: str | None = None, ax: Axes | None = None, *, level: float = 0.95
) -> Axes:
    """Overlay the prior, the posterior and the Cox likelihood of one hazard ratio.

    Densities are of the log hazard ratio, so areas on the log axis are probabilities. The
    posterior's interval is shaded. The likelihood is the profile partial likelihood, scaled like
    a density. `coefficient` is by default the first, and a term stands for its own first.
    Returns the axes.
    """
    check_result("prior_posterior", fit, "BayesFit")
    from bayescox.bayes.densities import densities
    from bayescox.sensitivity.study import find_term

    try:
        _, coefficient = find_term(fit.design, coefficient)
    except FormulaError as refusal:
        raise OptionError(str(refusal)) from None
    estimate = fit.summary(level).loc[coefficient, ["hr", "lower", "upper"]]
    table = densities(fit, coefficient)
    table = table[table["coef"].abs() < 300]
    ratio, ax = np.exp(table["coef"].to_numpy()), panel(ax)
    log_axis(ax, "x", f"Hazard ratio of {coefficient} (log scale)")
    if table["prior"].notna().any():
        curve(ax, ratio, table["prior"], color=MUTED, linestyle=(0, (1, 1.5)), label="Prior")
    curve(ax, ratio, table["likelihood"], color=COX, linestyle=DASHED, label="Cox likelihood")
    curve(ax, ratio, table["posterior"], color=POSTERIOR, label="Posterior")
    lower, upper = estimate[["lower", "upper"]].clip(ratio[0], ratio[-1])
    inside = np.geomspace(lower, upper, 100)
    heights = np.interp(inside, ratio, table["posterior"])
    band(ax, inside, np.column_stack([0 * heights, heights]), POSTERIOR)
    ax.axvline(1, color=MUTED, linewidth=0.8, zorder=1)
    top = table[["posterior", "likelihood"]].max(axis=None)
    ax.set(xlim=ratio[[0, -1]], ylim=(0, 1.08 * np.fmax(top, min(table["prior"].max(), 2 * top))))
    label(ax.yaxis, "Density of the log hazard ratio")
    footnote(ax, f"Posterior HR ({format_level(level)} interval): {format_ratio(*estimate)}")
    legend(ax)
    return ax


def shape(
    fit: Any,
    column: str,
    ax: Axes | None = None,
    *,
    reference: float | None = None,
    at: Any = None,
    time: float | None = None,
    level: float = 0.95,
) -> Axes:
    """Draw the hazard ratio across the values of a measurement, with its band; return the axes.

    The ratio is to `reference`, by default the median, through every term that uses `column`.
    `at` holds the columns that modify the effect, and a `tv()` effect needs a `time`. The marks
    along the foot show where the data lie.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.coxph("Surv(time, status) ~ ns(karno, 3)", bc.datasets.load("veteran"))
    >>> bc.plot.off_screen(shape, fit, "karno").axes[0].get_yscale()
    'log'
    """
    check_result("shape", fit, "BayesFit", "CoxFit")
    table, reference = fitted_shape(fit, column, reference=reference, at=at, time=time, level=level)
    name, colour = ("Cox", COX) if isinstance(fit, CoxFit) else ("Posterior", POSTERIOR)
    ax, limits = panel(ax), table[["lower", "upper"]]
    curve(ax, table["value"], table["hr"], limits, color=colour, label=name)
    ratio_axis(ax, "Hazard ratio (log scale)", table[["hr", "lower", "upper"]])
    ax.plot(reference, 1, "D", color=MUTED, markersize=4)
    ax.set_xlim(ax.get_xlim())
    values = np.sort(fit.design.frame[column].to_numpy(dtype=float))
    values = np.unique(values[:: len(values) // _MOST_RUG_MARKS + 1])
    foot = ax.get_xaxis_transform()
    ax.plot(values, np.full(len(values), 0.015), "|", color=MUTED, alpha=0.6, transform=foot)
    label(ax.xaxis, column)
    when = "" if time is None else f" at time {time:g}"
    footnote(
        ax, f"{name} estimate{when} with {format_level(level)} interval, against {reference:.4g}"
    )
    return ax


def correlations(fit: Any, ax: Axes | None = None) -> Axes:
    """Draw the correlations between a fit's covariates as a triangle, and return the axes.

    A factor has a row for each level but the reference. Up to 14 rows have their numbers.
    """
    check_result("correlations", fit, "BayesFit", "CoxFit")
    count = sum(len(term.labels) for term in fit.design.encoding.terms)
    if not 2 <= count <= _MOST_CORRELATED:
        raise OptionError(
            f"correlations draws 2 to {_MOST_CORRELATED} covariate columns; this fit has {count}."
        )
    table = correlation.correlations(fit.design).iloc[1:, :-1]
    values = np.where(np.tri(count - 1, dtype=bool), table, np.nan)
    side = 2.2 + count * (0.42 if count <= _MOST_NUMBERED else 0.3)
    ax = panel(ax, side + 1.2, side)
    colours = LinearSegmentedColormap.from_list("correlation", [POSTERIOR, "#F7F7F7", COX])
    edges = np.arange(count) - 0.5
    mesh = ax.pcolormesh(
        edges, edges, values, cmap=colours, norm=Normalize(-1, 1), edgecolors="white", linewidth=1
    )
    ax.set_ylim(count - 1.5, -0.5)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    lines = 2 if count <= _MOST_NUMBERED else 1
    name_ticks(ax.yaxis, table.index, 28, lines)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    name_ticks(ax.xaxis, table.columns, 28, lines, **(slant if lines == 2 else {"rotation": 90}))
    if count <= _MOST_NUMBERED:
        for row, column in np.argwhere(~np.isnan(values)).tolist():
            value = values[row, column]
            look = lettering(FONT_SIZE - 1, "white" if abs(value) > 0.75 else INK)
            text = f"{value:z.2f}".replace("-", "\N{MINUS SIGN}")
            ax.text(column, row, text, ha="center", va="center", **look)
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0.4, 0.03, 0.6)), ticks=[-1, 0, 1])
    bar.ax.tick_params(color=MUTED, labelcolor=INK, labelsize=FONT_SIZE)
    bar.ax.spines[:].set_visible(False)
    label(bar.ax.yaxis, "Correlation")
    return ax
