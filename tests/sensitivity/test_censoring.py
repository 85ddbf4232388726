import numpy as np
import pandas as pd
import pytest

import bayescox as bc
from bayescox.classical.cox import fit_cox
from bayescox.sensitivity import imputation
from bayescox.sensitivity.imputation import Imputer, analyse
from tests.bayes.monte_carlo import ERRORS_ALLOWED
from tests.sensitivity.tables import assert_cox_is, assert_same_posterior, rows

TRUE_FACTOR = 3.0
ESTIMATES = ["coef", "sd", "hr", "lower", "upper"]


def censoring(fit, *factors, **options):
    return bc.sensitivity.censoring(fit, *factors, progress=False, **options)


def trial(n, seed):
    """Both arms drop out at rate 1, and the treated then have `TRUE_FACTOR` times their hazard.

    `full_time` and `full_event` are what would have been seen had everyone been followed.
    """
    rng, treated = np.random.default_rng(seed), np.arange(n) % 2
    leaves, staying = rng.exponential(size=n), rng.exponential(size=n) / 0.5**treated
    full = np.where(staying < leaves, staying, leaves + (staying - leaves) / TRUE_FACTOR**treated)
    time = np.minimum(np.minimum(full, leaves), 1)
    columns = {"time": time, "event": full == time, "treated": treated}
    return pd.DataFrame(columns | {"full_time": np.minimum(full, 1), "full_event": full < 1})


def test_a_factor_of_one_gives_back_the_base_fit(fit):
    found = rows(censoring(fit, [1], imputations=10), "factor 1")
    np.testing.assert_array_equal(found[ESTIMATES], fit.summary()[ESTIMATES])
    assert_cox_is(found, fit.cox)


def test_the_true_factor_gives_back_the_true_hazard_ratio():
    truth = bc.coxph("Surv(full_time, full_event) ~ treated", trial(500_000, seed=0)).coef.item()
    fit = bc.fit("Surv(time, event) ~ treated", trial(12_000, 1), chains=2, seed=1, progress=False)
    table = censoring(fit, [TRUE_FACTOR]).table
    naive, found = table.iloc[0], table.iloc[1]
    assert abs(naive["coef"] - truth) > 10 * naive["sd"]
    assert abs(found["coef"] - truth) < 3 * found["sd"]
    assert abs(np.log(found["cox_hr"]) - truth) < 3 * found["sd"]


def test_moved_draws_equal_full_fits_of_the_completed_data(lung):
    formula = "Surv(time, status == 2) ~ factor(sex) + age"
    priors = {"sex": bc.Prior("Normal", mu=0, sigma=0.2)}
    fit = bc.fit(formula, lung, priors=priors, intervals=8, chains=2, seed=1, progress=False)
    moved = rows(censoring(fit, [4]), "factor 4")
    sampled = rows(censoring(fit, [4], refit=True, imputations=8), "factor 4")
    assert (sampled["method"] == "imputed and refitted").all()
    error = np.hypot(moved["imputation_error"], sampled["imputation_error"])
    assert (np.abs(moved["coef"] - sampled["coef"]) < 3 * error).all()
    assert moved.loc["sex[2]", "change"] > 5 * error["sex[2]"]
    np.testing.assert_allclose(moved["sd"], sampled["sd"], rtol=0.1)


def test_imputation_at_one_keeps_the_posterior_without_any_correction(quick):
    # Just off 1, so that the completed data sets really are sampled and pooled.
    found = rows(censoring(quick, [1.000001], refit=True, imputations=8), "factor 1.000001")
    imputations = (found["sd"] / found["imputation_error"]) ** 2
    assert_same_posterior(found.assign(ess=imputations), quick.summary())


@pytest.mark.parametrize("factor", [0.3, 4])
def test_imputed_events_follow_the_multiplied_hazard(factor):
    veteran = bc.datasets.load("veteran").assign(w=lambda data: 1 + 39 * (data["status"] == 0))
    formula = "Surv(time, status) ~ tv(karno, breaks=[90]) + strata(trt) + offset(age / 50)"
    fit = bc.fit(formula, veteran, weights="w", intervals=8, chains=2, seed=1, progress=False)
    design = fit.design
    end = np.full(design.n, veteran.query("status == 1 and time < 400")["time"].max(), dtype=float)
    imputer = Imputer.of(fit, ~design.event, end, np.ones(design.n, dtype=bool), 40, seed=1)
    completed = list(imputer.completed(factor, 1))
    events = np.mean([one.n_events for one in completed]) - design.n_events

    times = np.unique(design.stop[design.event])
    left = times[np.searchsorted(times, design.stop, side="right") - 1]
    risk = -np.expm1(-factor * imputer.hazards.cumulative(design, left, end)[:, ~design.event])
    error = np.sqrt(40 * (risk * (1 - risk)).sum()) / len(risk)
    assert abs(events - 40 * risk.mean(axis=0).sum()) < ERRORS_ALLOWED * error
    for one in completed:
        assert one.weights.sum() == design.weights.sum()
        assert (one.stop >= imputer.design.stop).all()
        assert np.isin(one.stop[one.event], times).all()


def test_the_default_sweep_finds_the_tipping_point(fit):
    study = censoring(fit, imputations=20)
    swept = study.table.query("coefficient == 'sex[2]' and scenario != 'base'")
    assert swept["coef"].is_monotonic_increasing
    assert ((swept["upper"] < 1) == (swept["factor"] < study.tipping_point)).all()
    at_tip = censoring(fit, [study.tipping_point], imputations=20).table.iloc[2]
    assert at_tip["upper"] == pytest.approx(1, abs=0.01)
    assert "tips when the hazard of the 37 dropouts among those with sex[2]" in study.conclusion


def test_both_arms_is_one_arm_and_the_others(fit):
    both = censoring(fit, [3], group="all", imputations=10).table
    apart = censoring(fit, [3], group="sex == 1", others=3, imputations=10).table
    pd.testing.assert_frame_equal(both, apart)
    assert censoring(fit, [3], group="sex == 1", imputations=10).table.iloc[2]["change"] < 0


def test_the_planned_end_and_the_dropouts_come_from_the_table(fit, lung):
    data = lung.assign(**{"planned end": 500, "reason": np.where(lung["age"] > 60, "left", "end")})
    options = {"group": "all", "imputations": 10, "data": data}
    study = censoring(fit, [2], end="planned end", dropout="reason == 'left'", **options)
    count = len(lung.query("status == 1 and time < 500 and age > 60"))
    assert f"the {count} dropouts" in study.conclusion
    same = censoring(fit, [2], end=500, dropout="age > 60", **options)
    pd.testing.assert_frame_equal(study.table, same.table)


def test_only_a_subjects_last_row_can_end_in_dropping_out():
    heart, formula = bc.datasets.load("heart"), "Surv(start, stop, event) ~ transplant + age"
    options = {"intervals": 8, "chains": 2, "seed": 1, "progress": False}
    study = censoring(bc.fit(formula, heart, id="id", **options), [2], group="all", imputations=5)
    # 103 patients, less 75 deaths and the one with the longest follow-up.
    assert "the 27 dropouts" in study.conclusion
    with pytest.raises(bc.OptionError, match="Fit with id="):
        censoring(bc.fit(formula, heart, **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": [0]}, "finite number above 0"),
        ({"factors": []}, "at least one"),
        ({"others": "2"}, "finite number above 0"),
        ({"group": "inst == 1"}, "as data="),
        ({"group": "age"}, "true or false"),
        ({"group": 1}, "must be text"),
        ({"end": -1}, "finite number above 0"),
        ({"end": 10}, "nothing to impute"),
        ({"imputations": 1}, "from 5"),
    ],
)
def test_refusals(fit, options, message):
    with pytest.raises(bc.BayesCoxError, match=message):
        censoring(fit, **options)


def test_a_missing_planned_end_is_refused(fit, lung):
    with pytest.raises(bc.DataError, match="end is missing in rows 2"):
        censoring(fit, end="meal.cal", data=lung)


def test_on_the_age_scale_nobody_is_planned_to_reach_the_oldest_age(lung):
    formula = "Surv(age, age + time / 365, status == 2) ~ factor(sex)"
    fit = bc.fit(formula, lung, intervals=8, chains=2, seed=1, progress=False)
    stated = censoring(fit, [2], end="age + 1022 / 365", imputations=5)
    pd.testing.assert_frame_equal(censoring(fit, [2], imputations=5).table, stated.table)


def test_short_steps_give_the_cox_fits_of_the_completed_data(monkeypatch):
    monkeypatch.setattr(imputation, "MANY_EVENTS", np.inf)
    fit = bc.fit("Surv(time, event) ~ treated", trial(3_000, 1), chains=2, seed=1, progress=False)
    lost = ~fit.design.event & (fit.design.stop < 1)
    imputer = Imputer.of(fit, lost, np.ones(fit.n), fit.design.x[:, 0] == 1, 10, seed=1)
    found = analyse(imputer, (3, 1), "efron", (np.zeros(1), np.eye(1))).cox
    exact = pd.concat([fit_cox(design).summary() for design in imputer.completed(3, 1)])
    np.testing.assert_allclose(found.centre[:, 0], exact["coef"], atol=0.02 * exact["se"].min())
    np.testing.assert_allclose(np.sqrt(found.variance[:, 0]), exact["se"], rtol=0.005)


@pytest.mark.parametrize("terms", ["treated + age", "tv(treated, breaks=[0.3]) + strata(site)"])
def test_forecasts_stand_in_for_most_cox_fits(terms, monkeypatch):
    data = trial(12_000, 1).assign(age=np.linspace(-1, 1, 12_000), site=np.arange(12_000) % 3)
    options = {"intervals": 12, "chains": 2, "seed": 1, "progress": False}
    fit = bc.fit(f"Surv(time, event) ~ {terms}", data, **options)
    lost = ~fit.design.event & (fit.design.stop < 1)
    imputer = Imputer.of(fit, lost, np.ones(fit.n), fit.design.x[:, 0] == 1, 40, seed=1)
    fitted, cox = [], imputation._cox
    monkeypatch.setattr(imputation, "_cox", lambda *given: fitted.append(1) or cox(*given))
    found = analyse(imputer, (3, 1), "efron", (np.zeros(2), np.eye(2)))
    assert len(fitted) < 20

    monkeypatch.setattr(imputation, "MANY_EVENTS", np.inf)
    exact = analyse(imputer, (3, 1), "efron", (np.zeros(2), np.eye(2)))
    assert found.events == pytest.approx(exact.events)
    for one, other in zip(found[:2], exact[:2], strict=True):
        se = np.sqrt(other.total_variance)
        error = (one.centre - other.centre).mean(axis=0) / se
        assert (np.abs(error) < ERRORS_ALLOWED * imputation._FORECAST_ERROR).all()
        np.testing.assert_allclose(np.sqrt(one.total_variance), se, rtol=0.02)


def test_split_rows_with_gaps_are_not_taken_for_dropouts(lung):
    rows = bc.split_follow_up("Surv(time, status == 2)", lung, [100, 200, 300])
    few, many = (
        bc.fit("Surv(start, stop, event) ~ sex", rows.query(gaps), seed=1)
        for gaps in ("period != 2 | id > 3", "period != 2 | id > 100")
    )
    doubt = "start where a censored row ends. They are taken as"
    with (
        pytest.warns(bc.BayesCoxWarning, match=f"{doubt} split follow-up"),
        pytest.raises(bc.OptionError, match="Fit with id="),
    ):
        censoring(few, [2])
    with pytest.warns(bc.BayesCoxWarning, match=f"{doubt} separate people. Fit with id="):
        censoring(many, [2], imputations=5)
