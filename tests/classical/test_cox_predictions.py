"""Predictions and residuals of a Cox fit: invariances, derivatives, precision and refusals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescox as bc
from bayescox.classical.residuals import KINDS

VETERAN = bc.datasets.load("veteran").assign(start=0.0, id=np.arange(137))
PATIENTS = pd.DataFrame({"karno": [40, 80], "trt": [2, 1], "age": 60}, index=["ill", "well"])
BAND = ["survival", "lower", "upper"]


def veteran(terms="karno + age + strata(trt)", data=VETERAN, **options):
    return bc.coxph(f"Surv(time, status) ~ {terms}", data, **options)


def assert_close(actual, expected, rtol=1e-8):
    np.testing.assert_allclose(np.ravel(actual), np.ravel(expected), rtol=rtol, atol=1e-11)


def test_survival_keeps_the_order_of_rows_and_times():
    fit = veteran()
    table = fit.survival(PATIENTS, [200, 0, 50, 200])
    assert list(table) == ["row", "time", *BAND]
    assert table["row"].tolist() == ["ill"] * 4 + ["well"] * 4
    assert table["time"].tolist() == [200, 0, 50, 200] * 2
    assert_close(table.loc[6, BAND].astype(float), fit.survival(PATIENTS.loc["well"], 50)[BAND])
    assert_close(table.loc[1, BAND].astype(float), [1, 1, 1])


def test_survival_is_the_baseline_to_the_power_of_the_hazard_ratio():
    fit = veteran("karno + offset(age / 50)")
    for at in ("zero", "mean", {"karno": 50, "age": 70}):
        baseline = fit.baseline_hazard(at).table.iloc[40]
        ratio = np.exp(fit.linear_predictor(PATIENTS, at=at))
        assert_close(
            fit.survival(PATIENTS, baseline["time"])["survival"], baseline["survival"] ** ratio
        )


def test_the_baseline_says_what_it_is_for():
    assert "karno = 50, trt[2] = 1" in repr(
        veteran("karno + factor(trt)").baseline_hazard({"karno": 50, "trt": 2})
    )


def test_conditional_survival_is_a_ratio():
    fit = veteran()
    plain = fit.survival(PATIENTS, [30, 100, 200])["survival"].to_numpy().reshape(2, 3)
    conditional = fit.survival(PATIENTS, [30, 200], given=[30, 100])["survival"]
    assert_close(conditional, [1, plain[0, 2] / plain[0, 0], 1, plain[1, 2] / plain[1, 1]])


def test_beyond_a_stratum_s_follow_up_survival_is_missing():
    fit = veteran()
    with pytest.warns(bc.BayesCoxWarning, match="'trt=1' ends at 553.*600.*extrapolate=True"):
        table = fit.survival(PATIENTS, [553, 600])
    assert table["survival"].isna().tolist() == [False, False, False, True]
    held = fit.survival(PATIENTS, [553, 600], extrapolate=True)[BAND]
    assert_close(held.iloc[3], held.iloc[2])


def test_an_event_at_time_zero_counts_unless_it_is_survived():
    fit = veteran("karno", VETERAN.assign(time=VETERAN.time - 1))
    assert fit.survival({"karno": 50}, 0)["survival"].item() < 1
    assert fit.survival({"karno": 50}, 0, given=0)["survival"].item() == 1


def test_a_stratum_without_events_survives():
    fit = veteran(data=VETERAN.assign(status=VETERAN.status * (VETERAN.trt == 2)))
    assert_close(fit.survival(PATIENTS.loc["well"], 100)[BAND], [1, 1, 1])
    assert fit.median_time(PATIENTS)["median"].isna().tolist() == [False, True]
    assert_close(fit.adjusted_survival("trt", 100).loc[0, BAND].astype(float), [1, 1, 1])


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_remaining_time_is_the_first_crossing_of_each_curve(quantile):
    data = bc.datasets.load("gbsg")
    fit = bc.coxph("Surv(rfstime, status) ~ age + nodes + pgr", data)
    times = np.unique(fit.event_times)
    curves = fit.survival(data, times, given=300)[BAND].to_numpy().reshape(len(data), -1, 3)
    reached = curves <= 1 - quantile
    expected = np.where(reached.any(axis=1), times[reached.argmax(axis=1)] - 300, np.nan)
    assert_close(fit.remaining_time(data, 300, quantile=quantile).iloc[:, :3], expected)


@pytest.mark.parametrize("terms", ["karno + age + strata(celltype)", "tv(karno, form='log') + age"])
def test_adjusted_survival_is_a_weighted_mean_of_predictions(terms):
    data = VETERAN.assign(w=1 + VETERAN.id % 3)
    fit = veteran(f"factor(trt) + {terms}", data, weights="w")
    table = fit.adjusted_survival("trt", [100, 20])
    assert table["group"].tolist() == ["trt=1", "trt=1", "trt=2", "trt=2"]
    each = fit.survival(data.assign(trt=2), [100, 20])["survival"].to_numpy().reshape(-1, 2)
    assert_close(table["survival"][2:], np.average(each, axis=0, weights=data.w))
    alone = fit.adjusted_survival({"trt": 2}, [100, 20], newdata=data.head(1).drop(columns="trt"))
    assert_close(alone[BAND], fit.survival(data.head(1).assign(trt=2), [100, 20])[BAND])


def test_weights_of_a_standard_population_count_as_repeated_rows():
    fit, standard = veteran(), PATIENTS.assign(count=[3, 1], share=[0.75, 0.25])
    repeated = fit.adjusted_survival(times=[30, 90], newdata=PATIENTS.iloc[[0, 0, 0, 1]])
    for weights in ("count", "share"):
        table = fit.adjusted_survival(times=[30, 90], newdata=standard, weights=weights)
        assert_close(table[BAND], repeated[BAND])
    with pytest.raises(bc.OptionError, match="weights= takes the name of a column of newdata"):
        fit.adjusted_survival(weights="age")
    with pytest.raises(bc.DataError, match=r"'count' must be positive.* row 'well'"):
        fit.adjusted_survival(newdata=standard.assign(count=[1, 0]), weights="count")


def test_adjusted_survival_has_the_variance_of_the_delta_method():
    fit = veteran(ties="breslow")

    def curve(step):
        moved = replace(fit.maximum, parameters=fit.maximum.parameters + step)
        return replace(fit, maximum=moved).adjusted_survival(times=90)["survival"].item()

    gradient = np.array([curve(step) - curve(-step) for step in 1e-6 * np.eye(2)]) / 2e-6
    variance = gradient @ fit.cov @ gradient
    risk, survival = np.exp(fit.linear_predictor()), fit.survival(VETERAN, 90)["survival"]
    for _, rows in VETERAN.groupby("trt"):
        deaths = rows.time[(rows.status == 1) & (rows.time <= 90)]
        increments = sum(risk[rows.index[rows.time >= time]].sum() ** -2 for time in deaths)
        variance += ((risk * survival)[rows.index].sum() / 137) ** 2 * increments
    row = fit.adjusted_survival(times=90, interval="plain").iloc[0]
    assert_close(row["upper"] - row["survival"], 1.959963984540 * np.sqrt(variance), rtol=1e-6)


def test_adjusted_survival_stops_by_default_where_a_stratum_does():
    table = veteran().adjusted_survival({"karno": [40, 80]})
    assert (table["time"].min(), table["time"].max()) == (0, 553)
    assert table["survival"].notna().all()


def everything(fit, shift=0, unit=1):
    patients, times = PATIENTS.assign(age=60 + shift), np.array([30, 200]) * unit
    by_row = ("martingale", "deviance", "modified_cox_snell", "score", "dfbeta")
    return [
        *(fit.residuals(kind, by_subject=True).sort_index() for kind in by_row),
        np.sort(fit.residuals("scaled_schoenfeld"), axis=0),
        fit.survival(patients, times)[BAND],
        fit.median_time(patients).iloc[:, :3] / unit,
        fit.adjusted_survival("trt", times)[BAND],
        fit.schoenfeld_correlation(),
        fit.profile_intervals(),
        fit.vif(),
        [fit.concordance.estimate, fit.concordance.se],
    ]


def test_results_survive_splitting_shuffling_and_new_units():
    formula = "Surv(start, time, status) ~ karno + age + strata(trt)"
    middle = VETERAN.time * np.random.default_rng(0).uniform(0.1, 0.9, 137)
    split = pd.concat([VETERAN.assign(time=middle, status=0), VETERAN.assign(start=middle)])
    split[["start", "time"]] /= 365.25
    changed = split.assign(age=split.age + 1e4).sample(frac=1, random_state=1)
    actual = everything(bc.coxph(formula, changed, id="id"), 1e4, 1 / 365.25)
    for one, other in zip(actual, everything(bc.coxph(formula, VETERAN, id="id")), strict=True):
        assert_close(one, other, rtol=1e-7)


def test_dfbeta_is_the_derivative_in_a_row_s_weight():
    def coef(step):
        data = VETERAN.assign(w=1 + step * (VETERAN.id == 7))
        return veteran(data=data, weights="w", ties="breslow").coef

    expected = (coef(1e-4) - coef(-1e-4)) / 2e-4
    assert_close(veteran(ties="breslow").residuals("dfbeta").loc[7], expected, rtol=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow", "exact", "marginal"])
def test_a_very_high_risk_under_delayed_entry_costs_no_precision(ties):
    # It enters late and has its event at once, so it is in no risk set but its own.
    formula = "Surv(start, time, status) ~ karno + age + offset(lift)"
    data = VETERAN.assign(lift=0.0)
    outlier = data.head(1).assign(start=100.2, time=100.5, lift=60.0).set_axis([137])
    fit, plain = (bc.coxph(formula, d, ties=ties) for d in (pd.concat([data, outlier]), data))
    assert_close(fit.summary(), plain.summary(), rtol=1e-11)
    assert_close(fit.residuals("cox_snell")[:-1], plain.residuals("cox_snell"), rtol=1e-11)
    assert_close(fit.residuals("cox_snell")[137], 1, rtol=1e-5)
    curves = [f.survival(PATIENTS.assign(lift=0), [50, 300])[BAND] for f in (fit, plain)]
    assert_close(*curves, rtol=1e-11)


def test_a_group_without_events_gets_no_false_certainty():
    data = VETERAN.assign(status=VETERAN.status * (VETERAN.trt == 1))
    with pytest.warns(bc.BayesCoxWarning, match="infinite"):
        fit = veteran("karno + factor(trt)", data)
    table, others = fit.survival(PATIENTS, 100)[BAND], veteran("karno", data[data.trt == 1])
    assert_close(table.iloc[0], [1, 0, 1])
    assert_close(table.iloc[1], others.survival(PATIENTS.loc["well"], 100)[BAND], rtol=1e-6)
    assert_close(fit.adjusted_survival({"trt": 2}, 100)[BAND], [1, 0, 1])
    assert fit.linear_predictor(PATIENTS)["ill"] == -np.inf
    assert fit.residuals("dfbeta").isna().all().tolist() == [False, True]
    with pytest.raises(bc.OptionError, match=r"finite estimates.*trt\[2\]"):
        fit.vif()


def test_a_model_without_covariates_still_answers():
    fit = veteran("1")
    assert fit.concordance.estimate == 0.5
    assert fit.profile_intervals().empty
    assert fit.vif().empty
    assert all(len(fit.residuals(kind)) >= fit.n_events for kind in KINDS)
    assert_close(fit.survival({}, 50)[BAND], fit.adjusted_survival(times=50)[BAND])


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda fit: fit.survival(PATIENTS, [10, -1]), "not negative, but has -1"),
        (lambda fit: fit.survival(PATIENTS, np.nan), "must be finite"),
        (lambda fit: fit.survival(PATIENTS, "a year"), "number or a list of numbers"),
        (lambda fit: fit.survival(PATIENTS, []), "number or a list of numbers"),
        (lambda fit: fit.survival(PATIENTS, 9, given=[1, 2, 3]), "each of the 2 rows, not 3"),
        (lambda fit: fit.survival(PATIENTS, 9, interval="loglog"), "Did you mean 'log-log'"),
        (lambda fit: fit.survival(PATIENTS, 9, level=95), "between 0 and 1"),
        (lambda fit: fit.survival(VETERAN, np.arange(2e6)), "over the limit"),
        (lambda fit: fit.survival(PATIENTS.assign(trt=3), 9), "trt=3"),
        (lambda fit: fit.survival({"karno": 50, "trt": 1}, 9), "no column 'age'"),
        (lambda fit: fit.remaining_time(PATIENTS, 9, quantile=50), "above 0 and below 1"),
        (lambda fit: fit.baseline_hazard(PATIENTS), "one profile, not 2"),
        (lambda fit: fit.baseline_hazard("means"), "Did you mean 'mean'"),
        (lambda fit: fit.baseline_hazard({"karno": 1e6, "age": 1}), 'at="mean"'),
        (lambda fit: fit.adjusted_survival("age"), "40 values. Choose some"),
        (lambda fit: fit.adjusted_survival("sex"), "not a column of the model"),
        (lambda fit: fit.residuals("scaledsch"), "'scaled_schoenfeld'"),
        (lambda fit: fit.residuals(by_subject=True), "needs a fit with id="),
        (lambda fit: fit.profile_intervals("Karno"), "Did you mean 'karno'"),
    ],
)
def test_refusals(request_, message):
    with pytest.raises(bc.BayesCoxError, match=message):
        request_(veteran())


def test_start_stop_rows_are_no_population_without_an_id():
    with pytest.raises(bc.OptionError, match=r"id=.*numbers the rows"):
        bc.coxph("Surv(start, stop, event) ~ age", bc.datasets.load("heart")).adjusted_survival()


def test_delayed_entry_needs_no_id_and_a_column_may_be_called_self():
    data = VETERAN.assign(entry=VETERAN["time"] / np.pi, id=VETERAN.index)
    data["self"] = data["trt"]
    fits = (bc.coxph("Surv(entry, time, status) ~ self + karno", data, id=i) for i in (None, "id"))
    pd.testing.assert_frame_equal(*(fit.adjusted_survival("self", 90) for fit in fits))


@pytest.mark.parametrize("ties", ["exact", "marginal"])
def test_score_residuals_of_a_joint_tie_are_refused(ties):
    with pytest.raises(bc.OptionError, match=f"dfbeta.*ties='{ties}'"):
        veteran(ties=ties).residuals("dfbeta")


def test_a_fit_that_fixes_the_order_of_events_refuses_to_predict():
    data = pd.DataFrame({"time": [1, 2, 3, 4], "status": 1, "x": [40, 2, 1, 0]})
    with pytest.warns(bc.BayesCoxWarning, match="infinite"):
        fit = veteran("x", data)
    with pytest.raises(bc.DataError, match="fix the order of events"):
        fit.survival({"x": 1}, 2)


@pytest.mark.parametrize("kind", ["Int64", "float", "boolean", "str"])
def test_a_missing_weight_in_a_standard_population_is_refused(kind):
    fit = bc.coxph("Surv(time, status) ~ karno", bc.datasets.load("veteran"))
    people = pd.DataFrame({"karno": [50, 60], "count": pd.Series([1, None], dtype=kind)})
    with pytest.raises(bc.DataError, match="'count' is missing in row 1"):
        fit.adjusted_survival(times=90, newdata=people, weights="count")
