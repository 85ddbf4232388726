import itertools
import subprocess
import sys

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayescox as bc
from bayescox.display import format_ratio
from bayescox.plot.style import as_svg

VETERAN = bc.datasets.load("veteran")
FORMULA = "Surv(time, status) ~ celltype + karno"


@pytest.fixture(scope="module")
def posterior():
    return bc.fit(FORMULA, VETERAN, seed=1, progress=False)


def cox(right, data=VETERAN):
    return bc.coxph(f"Surv(time, status) ~ {right}", data)


def drawn(result):
    return bc.plot.off_screen(bc.plot.forest, result).axes[0]


def rows(ax):
    """The text of each row, from left to right, and where the row is."""
    cells = sorted((text for text in ax.texts if text.xy[1] > 0), key=lambda text: text.xy[1])
    grouped = itertools.groupby(cells, lambda text: text.xy[1])
    return {y: [text.get_text() for text in row] for y, row in grouped}


def points(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata()


def assert_legible(ax):
    ax.figure.draw_without_rendering()
    texts = [*ax.texts, *ax.get_xticklabels(), ax.xaxis.label]
    boxes = [text.get_window_extent() for text in texts]
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in itertools.combinations([*boxes, ax.bbox], 2))


@pytest.mark.parametrize("level", [0.95, 0.5])
def test_marks_and_numbers_are_those_of_the_comparison(posterior, level):
    comparison = bc.compare_with_cox(posterior, level=level)
    ax = drawn(comparison)
    table = rows(ax)
    labels = ["celltype", "squamous", "smallcell", "adeno", "large", "karno"]
    assert [row[0] for row in table.values()] == labels
    assert list(table.values())[1] == ["squamous", "reference", "reference"]
    heights = np.array(list(table))
    for place, (side, label) in enumerate([("bayes", "Posterior"), ("cox", "Cox")]):
        ratios = comparison.table[[f"{side}_hr", f"{side}_lower", f"{side}_upper"]].to_numpy()
        x, y = points(ax, label).T
        assert_allclose(x, ratios[:, 0])
        assert_allclose(np.array(ax.collections[place].get_segments())[:, :, 0], ratios[:, 1:])
        nearest = heights[np.abs(y[:, None] - heights).argmin(axis=1)]
        assert [table[at][place + 1] for at in nearest] == [format_ratio(*r) for r in ratios]
    assert any(f"{level:.0%} interval" in text.get_text() for text in ax.texts)
    assert_legible(ax)


def test_it_returns_the_axes_and_changes_no_setting(posterior):
    plt.close(plt.figure())
    before = dict(mpl.rcParams)
    ax = bc.plot.forest(posterior)
    as_svg(ax.figure)
    assert (ax.get_xscale(), plt.gca()) == ("log", ax)
    assert_allclose(points(ax, "Posterior")[:, 0], posterior.summary()["hr"])
    plt.close(ax.figure)
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize("layout", ["none", "constrained", "tight"])
def test_it_fits_into_given_axes(posterior, layout):
    ax = Figure(layout=layout).add_subplot()
    assert bc.plot.forest(posterior, ax) is ax
    assert_legible(ax)


def test_panels_keep_their_text_apart_under_tight_layout():
    figure = Figure(figsize=(11, 4))
    first, second = (bc.plot.forest(cox("celltype + karno"), ax) for ax in figure.subplots(1, 2))
    figure.tight_layout()
    assert_legible(first)
    assert_legible(second)
    assert not first.get_tightbbox().overlaps(second.get_tightbbox())


@pytest.mark.parametrize(
    ("right", "ticks"),
    [
        ("karno + age", ["0.96", "0.98", "1"]),
        ("celltype", ["0.7", "1", "1.5", "2", "3", "5"]),
        ("I(karno / 100)", ["0.02", "0.05", "0.1", "0.2", "0.5", "1"]),
    ],
)
def test_ticks_are_plain_numbers(right, ticks):
    ax = drawn(cox(right))
    assert_legible(ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ticks


def test_many_terms_long_labels_and_dollar_signs():
    names = [f"x{k}" for k in range(22)] + ["cost $_^ per $1000", "a label that is long " * 5]
    data = bc.simulate(200, dict.fromkeys(names, 0.1), seed=1)
    data["income"] = np.resize(["$0-$10k", "$10k-$50k"], 200)
    ax = drawn(bc.coxph("Surv(time, event) ~ .", data))
    assert_legible(ax)
    assert len(points(ax, "Cox")) == 25
    assert ">$10k-$50k<" in as_svg(ax.figure)


def test_an_infinite_estimate_is_an_arrow():
    data = VETERAN.assign(spared=1 - VETERAN["status"], first=(VETERAN["time"] == 1) * 1)
    with pytest.warns(bc.BayesCoxWarning, match="infinite"):
        ax = drawn(cox("karno + spared + first", data))
    arrows = {line.get_marker(): line.get_xdata() for line in ax.lines}
    assert (*arrows["<"], *arrows[">"]) == ax.get_xlim()
    assert [row[1][0] for row in rows(ax).values()] == ["0", "0", "∞"]
    assert len(points(ax, "Cox")) == 1
    assert_legible(ax)


def test_terms_with_several_coefficients_have_a_heading():
    ax = drawn(cox("ns(age, 2) + tv(factor(trt), breaks=90)"))
    assert [row[0] for row in rows(ax).values()] == [
        *("ns(age, 2)", "ns(age, 2)[1]", "ns(age, 2)[2]"),
        *("trt", "trt[1]", "trt[2]:t<=90", "trt[2]:t>90"),
    ]


def test_refusals():
    with pytest.raises(bc.OptionError, match="not a DataFrame"):
        bc.plot.forest(VETERAN)
    with pytest.raises(bc.OptionError, match="no covariates"):
        bc.plot.forest(cox("1"))
    with pytest.raises(bc.OptionError, match="one matplotlib Axes"):
        bc.plot.forest(cox("age"), Figure().subplots(2))


def test_plotting_does_not_import_the_sampler():
    code = "import sys, bayescox.plot; sys.exit('pymc' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_per_gives_the_ratio_of_the_rescaled_column():
    ax = bc.plot.off_screen(bc.plot.forest, cox("celltype + karno"), per={"karno": 10}).axes[0]
    tens = drawn(cox("celltype + karno", VETERAN.assign(karno=VETERAN["karno"] / 10)))
    assert_allclose(points(ax, "Cox"), points(tens, "Cox"))
    assert list(rows(ax).values())[-1] == ["karno, per 10", list(rows(tens).values())[-1][1]]


@pytest.mark.parametrize(
    ("per", "message"),
    [
        (10, "must name its terms"),
        ({"karn": 10}, "Did you mean 'karno'"),
        ({"celltype[adeno]": 2}, "The choices are 'karno'"),
        ({"karno": -1}, "finite number above 0"),
    ],
)
def test_per_is_checked(per, message):
    with pytest.raises(bc.OptionError, match=message):
        bc.plot.forest(cox("celltype + karno"), per=per)


def test_a_long_name_breaks_between_its_parts():
    name = "karnofsky_performance_score_at_randomisation"
    ax = drawn(cox(name, VETERAN.rename(columns={"karno": name})))
    assert ax.texts[0].get_text() == "karnofsky_performance_score_at_\nrandomisation"
