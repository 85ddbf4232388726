import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayescox as bc
from tests.plot.reading import assert_band_has, assert_legible, axes, key, line

VETERAN = bc.datasets.load("veteran")
STRATIFIED = bc.coxph("Surv(time, status) ~ karno + strata(celltype)", VETERAN)
ENDS = VETERAN.groupby("celltype", observed=True)["time"].max()


@pytest.mark.parametrize("bayes", [True, False])
def test_predicted_and_standardised_curves_are_the_fits(fit, bayes):
    fit = fit if bayes else fit.cox
    [ax] = axes(bc.plot.survival, fit, {"karno": 60, "trt": [1, 2]}, level=0.8)
    x, y = line(ax, "trt=2").T
    table = fit.survival({"karno": 60, "trt": 2}, x, level=0.8)
    assert_allclose(y, table["survival"])
    assert_band_has(ax, 1, x, table[["lower", "upper"]])
    assert (ax.get_title("right"), x[0], x[-1]) == ("At karno=60", 0, 999)
    assert ax.lines[0].get_drawstyle() == ("default" if bayes else "steps-post")

    [ax] = axes(bc.plot.adjusted_survival, fit, "trt", times=[90, 0, 30])
    x, y = line(ax, "trt=1").T
    assert_allclose(y, fit.adjusted_survival({"trt": 1}, x)["survival"])
    assert (x[0], x[-1], 30 in x) == (0, 90, True)
    assert np.diff(x).max() < 10


def test_curves_end_with_their_stratum_and_take_the_names_of_rows():
    rows = pd.DataFrame({"karno": 60, "celltype": ["adeno", "large"]}, ["$Ann$", "Bob"])
    [ax] = axes(bc.plot.survival, STRATIFIED, rows)
    assert [line(ax, name)[-1, 0] for name in rows.index] == ENDS[["adeno", "large"]].tolist()
    assert key(ax) == ["$Ann$", "Bob"]


@pytest.mark.parametrize(("quantity", "null"), [("risk_difference", 0), ("risk_ratio", 1)])
def test_contrasts(fit, quantity, null):
    sides, times = ({"trt": 2}, {"trt": 1}), [30, 90]
    [ax] = axes(bc.plot.adjusted_contrast, fit, *sides, quantity=quantity, times=times)
    times = ax.lines[0].get_xydata()[:, 0]
    assert times[-1] == 90
    table = fit.adjusted_contrast(*sides, times).query("quantity == @quantity")
    assert_allclose(ax.lines[0].get_xydata(), table[["time", "estimate"]])
    assert_band_has(ax, 0, times, table[["lower", "upper"]])
    assert ax.lines[1].get_ydata()[0] == null
    assert ax.get_title("right").startswith("trt=2 against trt=1")


def test_baselines_say_whose_they_are(fit):
    who = {"karno": 60, "trt": 1}
    [ax] = axes(bc.plot.baseline_hazard, fit, at=who, time_unit="days")
    x, y = line(ax, "all").T
    assert_allclose(y[:-1], fit.hazard(who, (x[:-1] + x[1:]) / 2)["hazard"])
    assert ax.get_ylabel() == "Baseline hazard per day (log scale)"
    assert ax.get_title("right") == "At karno=60, trt=1"
    assert_legible(ax.figure)

    [ax] = axes(bc.plot.baseline_hazard, STRATIFIED, at="zero")
    table = STRATIFIED.baseline_hazard().table.query("stratum == 'celltype=adeno'")
    assert_allclose(line(ax, "celltype=adeno")[1:-1], table[["time", "cumulative_hazard"]])
    with pytest.raises(bc.OptionError, match="only a cumulative"):
        bc.plot.baseline_hazard(STRATIFIED, cumulative=False)


def test_prior_posterior_and_likelihood(fit):
    [ax] = axes(bc.plot.prior_posterior, fit, "trt", level=0.9)
    assert key(ax) == ["Prior", "Cox likelihood", "Posterior"]
    x, y = line(ax, "Cox").T
    assert x[y.argmax()] == pytest.approx(fit.cox.summary().loc["trt[2]", "hr"], rel=0.01)
    assert_allclose(line(ax, "Prior")[:, 1], np.exp(fit.priors["trt[2]"].logp(np.log(x))))
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert_allclose(
        [shaded.min(), shaded.max()], fit.summary(0.9).loc["trt[2]", ["lower", "upper"]]
    )
    assert_legible(ax.figure)
    with pytest.raises(bc.OptionError, match="Did you mean 'karno'"):
        bc.plot.prior_posterior(fit, "karna")


def test_a_linear_shape_is_the_hazard_ratio_to_a_power(fit):
    [ax] = axes(bc.plot.shape, fit, "karno", reference=50)
    x, y = line(ax, "Posterior").T
    assert_allclose(y, fit.summary().loc["karno", "hr"] ** (x - 50))
    assert (ax.get_xlabel(), ax.get_yscale()) == ("karno", "log")


def test_correlations():
    data = VETERAN.rename(columns={"age": "$age$"})
    ax = axes(bc.plot.correlations, bc.coxph("Surv(time, status) ~ karno + `$age$` + trt", data))[0]
    expected = data[["karno", "$age$", "trt"]].corr().to_numpy()[np.tril_indices(3, -1)]
    assert_allclose(ax.collections[0].get_array().compressed(), expected)
    labels = [(text.get_text(), text.get_parse_math()) for text in ax.get_yticklabels()]
    assert labels == [("$age$", False), ("trt", False)]
    assert_legible(ax.figure)


def test_roc(fit):
    curves = fit.cox.roc([30, 90])
    [ax] = axes(bc.plot.roc, curves, time_unit="days")
    for time, area in curves.auc["auc"].items():
        x, y = line(ax, f"{time:g} days: {area:.2f}").T
        assert np.trapezoid(y, x) == pytest.approx(area)


def test_unadjusted_beside_adjusted():
    ratios = bc.hazard_ratio_table("Surv(time, status) ~ celltype + karno", VETERAN)
    [ax] = axes(bc.plot.forest, ratios)
    for name in ("Unadjusted", "Adjusted"):
        assert_allclose(line(ax, name)[:, 0], ratios.table[f"{name.lower()}_hr"])
    with pytest.raises(bc.OptionError, match="made the intervals"):
        bc.plot.forest(ratios, level=0.5)


@pytest.mark.parametrize("bayes", [True, False])
def test_a_conditional_curve_starts_at_its_given_time(fit, bayes):
    fit = fit if bayes else fit.cox
    [ax] = axes(bc.plot.survival, fit, {"karno": 60, "trt": [1, 2]}, given=[100, 200])
    x, y = line(ax, "trt=2").T
    assert (x[0], y[0]) == (200, 1)
    assert_allclose(y, fit.survival({"karno": 60, "trt": 2}, x, given=200)["survival"])
    assert 50 < ax.get_xlim()[0] < 100
    with pytest.raises(bc.OptionError, match="cannot start at 2000"):
        bc.plot.survival(fit, {"karno": 60, "trt": 1}, given=2000)


def test_a_path_is_one_curve(fit):
    decline, path = {"a": [0, 60], "b": [60, 365], "karno": [80, 40], "trt": 1}, ("a", "b")
    [ax] = axes(bc.plot.survival, fit, decline, path=path)
    [(x, y)] = [one.get_xydata().T for one in ax.lines]
    assert (x[0], x[-1]) == (0, 365)
    assert_allclose(y, fit.survival(decline, x, path=path)["survival"])
    with pytest.raises(bc.OptionError, match="path= needs"):
        bc.plot.survival(fit.cox, decline, path=path)


def test_groups_come_in_the_same_order_with_and_without_a_model():
    formula = 'Surv(time, status) ~ factor(celltype, ref="large")'
    [plain] = axes(bc.plot.kaplan_meier, bc.kaplan_meier(formula, VETERAN))
    [adjusted] = axes(bc.plot.adjusted_survival, bc.coxph(formula, VETERAN), "celltype")
    assert key(adjusted) == key(plain)


def test_standardised_curves_start_at_given(fit):
    for model in (fit, fit.cox):
        [ax] = axes(bc.plot.adjusted_survival, model, "trt", given=90)
        x, y = line(ax, "trt=2").T
        assert_allclose([x[0], y[0]], [90, 1])
        assert_allclose(y, model.adjusted_survival({"trt": 2}, x, given=90)["survival"])
    [ax] = axes(bc.plot.adjusted_contrast, fit, {"trt": 2}, {"trt": 1}, given=90)
    assert line(ax, "Difference in risk")[0].tolist() == [90, 0]
    with pytest.raises(bc.OptionError, match="cannot start at 2000"):
        axes(bc.plot.adjusted_survival, fit, given=2000)
