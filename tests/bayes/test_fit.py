"""`bc.fit` with its defaults, as users call it."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayescox as bc
from bayescox.bayes import compiled
from bayescox.bayes.health import Health
from tests.bayes.monte_carlo import assert_same_distribution

LUNG = bc.datasets.load("lung").dropna(subset="ph.ecog")
FORMULA = "Surv(time, status == 2) ~ age + factor(sex) + ph.ecog"


@pytest.fixture(scope="module")
def fit():
    return bc.fit(FORMULA, LUNG, seed=1)


def gaps(fit):
    cox = fit.cox.summary()
    return ((fit.summary()["coef"] - cox["coef"]) / cox["se"]).abs()


@pytest.mark.filterwarnings("ignore:.*missing:bayescox.errors.BayesCoxWarning")
@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("lung", FORMULA),
        ("lung", "Surv(time, status == 2) ~ age * sex"),
        ("lung", "Surv(time, status == 2) ~ age + I(age^2)"),
        ("lung", "Surv(time, status == 2) ~ age + sex + strata(inst)"),
        ("stanford2", "Surv(time, status) ~ age + t5"),
        ("stanford2", "Surv(time, status) ~ age + I(age^2)"),
        ("leukemia", "Surv(t, status) ~ sex + logWBC + Rx"),
        ("leukemia", "Surv(t, status) ~ logWBC + Rx + strata(sex)"),
        ("veteran", "Surv(time, status) ~ ."),
        ("veteran", "Surv(time, status) ~ karno + trt + strata(celltype)"),
        (
            "gbsg",
            "Surv(rfstime, status) ~ age + meno + size + factor(grade) + nodes + pgr + hormon",
        ),
        ("heart", "Surv(start, stop, event) ~ age + year + surgery + transplant"),
    ],
)
def test_defaults_are_healthy_and_close_to_cox(name, formula):
    fit = bc.fit(formula, bc.datasets.load(name), seed=1)
    assert fit.health.divergences == 0
    assert fit.health.r_hat <= 1.01
    assert fit.health.ess >= 2000
    assert gaps(fit).max() < 0.25


@pytest.mark.parametrize("first_year", [0, 1])
def test_whole_years_agree_with_efron(first_year):
    effects = {"a": 0.5, "b": -0.4, "c": 0.2}
    baseline = bc.datasets.Weibull(1.3, 6)
    rows = bc.simulate(5000, effects, baseline=baseline, censoring_hazard=0.1, unit=1, seed=1)
    rows["time"] += first_year - 1
    assert gaps(bc.fit("Surv(time, event) ~ .", rows, seed=1)).max() < 0.5
    as_recorded = bc.fit("Surv(time, event) ~ .", rows, ties="breslow", seed=1)
    assert as_recorded.cox.ties == "breslow"
    assert gaps(as_recorded).max() < 0.25


def test_the_same_seed_gives_the_same_draws(fit):
    assert bc.fit(FORMULA, LUNG, seed=1).idata.posterior.equals(fit.idata.posterior)
    unseeded = bc.fit(FORMULA, LUNG)
    assert not unseeded.idata.posterior.equals(fit.idata.posterior)
    assert bc.fit(FORMULA, LUNG, seed=unseeded.seed).idata.posterior.equals(
        unseeded.idata.posterior
    )


def test_new_data_formulas_and_prior_values_compile_nothing(fit):
    known = dict(compiled._compiled)
    priors = {"karno": bc.Prior.sceptical(0.9)}
    bc.fit(
        "Surv(time, status) ~ karno + strata(trt)",
        bc.datasets.load("veteran"),
        priors=priors,
        seed=1,
    )
    assert compiled._compiled == known


def split_rows(rows):
    middle = rows["time"] * np.random.default_rng(0).uniform(0.05, 0.999, len(rows))
    return pd.concat([rows.assign(start=0.0, time=middle, status=1), rows.assign(start=middle)])


@pytest.mark.parametrize(
    ("formula", "rows"),
    [
        (FORMULA, LUNG.sample(frac=1, random_state=0).set_axis([0] * len(LUNG))),
        (FORMULA, LUNG.assign(time=LUNG["time"] / 365.25, age=LUNG["age"] + 1900)),
        (FORMULA.replace("(time", "(start, time"), split_rows(LUNG)),
        ("Surv(time, status == 2) ~ ph.ecog + factor(sex) + age", LUNG),
    ],
    ids=["shuffled", "units", "split", "reordered"],
)
def test_invariances(fit, formula, rows):
    other = bc.fit(formula, rows, seed=2)
    beta = other.idata.posterior["beta"].sel(coefficient=list(fit.design.names))
    assert_same_distribution(beta, fit.idata.posterior["beta"])
    np.testing.assert_allclose(
        np.sort(other.approximation.mode), np.sort(fit.approximation.mode), rtol=1e-5
    )
    assert other.n_events == fit.n_events == other.cox.n_events


def test_weights_are_repeated_rows():
    rows = LUNG.assign(w=np.arange(len(LUNG)) % 3 + 1)
    weighted = bc.fit(FORMULA, rows, weights="w", seed=1).idata.posterior
    repeated = bc.fit(FORMULA, rows.loc[rows.index.repeat(rows["w"])], seed=2).idata.posterior
    for name in ("beta", "log_baseline"):
        assert_same_distribution(weighted[name], repeated[name])


def test_the_summary_is_what_arviz_finds(fit):
    ours = fit.summary(level=0.9)
    theirs = az.summary(fit.idata, var_names="beta", ci_prob=0.9, ci_kind="eti", round_to="none")
    np.testing.assert_allclose(
        ours[["coef", "sd", "ess", "r_hat"]], theirs[["mean", "sd", "ess_bulk", "r_hat"]]
    )
    np.testing.assert_allclose(np.log(ours[["lower", "upper"]]), theirs[["eti90_lb", "eti90_ub"]])
    assert list(ours) == ["coef", "sd", "hr", "lower", "upper", "prob_above_1", "ess", "r_hat"]
    assert fit.idata.posterior["log_baseline"].dims == ("chain", "draw", "stratum", "interval")
    assert az.bfmi(fit.idata)["energy"].min() > 0.3


def test_printing_shows_the_data_priors_and_health():
    rows = bc.datasets.load("lung").rename(columns={"age": "<b>age"})
    with pytest.warns(bc.BayesCoxWarning, match="ph.ecog: 1"):
        fit = bc.fit(FORMULA.replace("age", "`<b>age`"), rows, seed=1)
    for shown in (repr(fit), fit._repr_html_()):
        for part in ("227", "164", "ph.ecog: 1", "sigma=2.5", "0 divergences", "reference"):
            assert part in shown
    assert "<b>" not in fit._repr_html_()


def test_a_fit_survives_pickling(fit):
    variables = set(fit.model.named_vars)
    copy = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_frame_equal(copy.summary(), fit.summary())
    assert set(copy.model.named_vars) == variables


def test_a_model_without_covariates_has_a_baseline():
    rows = bc.simulate(400, baseline=bc.datasets.Exponential(0.1), follow_up=20, seed=1)
    fit = bc.fit("Surv(time, event) ~ 1", rows, seed=1)
    hazard = np.exp(fit.idata.posterior["log_baseline"]).mean()
    assert hazard == pytest.approx(rows["event"].sum() / rows["time"].sum(), rel=0.05)


def test_a_group_with_no_events_has_a_finite_posterior():
    rows = LUNG.assign(spared=(LUNG["status"] == 1) & (LUNG["age"] > 60))
    formula = "Surv(time, status == 2) ~ sex + spared"
    with pytest.warns(bc.BayesCoxWarning, match="prior sets the other end"):
        fit = bc.fit(formula, rows, seed=1)
    assert fit.cox.coef["spared[True]"] == -np.inf
    assert (
        0
        < fit.summary().loc["spared[True]", "lower"]
        < fit.summary().loc["spared[True]", "upper"]
        < 0.2
    )
    with pytest.raises(bc.PriorError, match="needs a proper prior"):
        bc.fit(formula, rows, priors={"spared": bc.Prior("Flat")})


def test_many_small_strata_agree_with_cox_or_say_why_not():
    rows = bc.simulate(300, {"a": 0.7}, baseline=bc.datasets.Weibull(3, 1), seed=1)
    rows["set"] = np.arange(300) % 60
    formula = "Surv(time, event) ~ a + strata(set)"
    with pytest.warns(bc.BayesCoxWarning, match="60 strata with 5.0 events each"):
        assert gaps(bc.fit(formula, rows, intervals=1, seed=1)).max() > 0.5
    assert gaps(bc.fit(formula, rows, seed=1)).max() < 0.5
    other = {"priors": {"b": bc.Prior("Normal")}, "intervals": 1, "seed": 1}
    with pytest.warns(bc.BayesCoxWarning, match="posterior of 'a' is .* 60 strata"):
        bc.fit(f"{formula} + b", rows.assign(b=np.arange(300) % 7), **other)


def test_too_few_draws_are_reported_with_the_remedy():
    with pytest.warns(bc.BayesCoxWarning, match="Raise draws"):
        fit = bc.fit(FORMULA, LUNG, draws=20, chains=1, seed=1)
    assert "NOT HEALTHY" in repr(fit)


def test_divergences_and_chains_that_disagree_are_reported(fit):
    broken = fit.idata.copy(deep=True)
    broken.sample_stats["diverging"][0, :3] = True
    broken.posterior["baseline_scale"][0] += 1
    problems = " ".join(Health.of(broken).problems)
    assert "3 of 4,000 draws diverged" in problems
    assert "chains disagree" in problems


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        (" + cluster(sex)", {}, "too narrow"),
        ("", {"weights": "half"}, "not whole numbers"),
        (" + I(2 * age)", {}, "collinear"),
        ("", {"ties": "exact"}, "is for bc.coxph"),
        ("", {"draws": 0}, "draws must be"),
        ("", {"seed": -1}, "seed must be"),
        ("", {"target_accept": 80}, "target_accept must be"),
        ("", {"draws": 1_000_000, "chains": 64}, "above the limit"),
    ],
)
def test_refusals(extra, options, message):
    with pytest.raises(bc.BayesCoxError, match=message):
        bc.fit(FORMULA + extra, LUNG.assign(half=0.5), **options)


def test_recurrent_events_are_refused():
    rows = split_rows(LUNG.assign(patient=range(len(LUNG)))).assign(status=2)
    with pytest.raises(bc.DataError, match="several events"):
        bc.fit("Surv(start, time, status == 2) ~ age", rows, id="patient")


def half_years():
    rows = bc.simulate(300, {"x": 0.7}, censoring_hazard=0.3, unit=0.5, seed=1)
    return rows.assign(start=60.0, time=60 + 2 * rows["time"])


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(start=[59, *rows["start"][1:]]),
        lambda rows: pd.concat([rows, rows.assign(start=1060, time=rows["time"] + 1000)]),
    ],
    ids=["one early entry", "a gap in the risk set"],
)
def test_ties_give_up_only_time_that_was_at_risk(change):
    assert gaps(bc.fit("Surv(start, time, event) ~ x", change(half_years()), seed=1)).max() < 1


def test_an_outlier_does_not_tighten_the_default_prior():
    rows = bc.simulate(300, {"x": 0.7}, follow_up=2, seed=1)
    rows.loc[rows["event"].idxmin(), "x"] = -999
    assert gaps(bc.fit("Surv(time, event) ~ x", rows, seed=1)).max() < 0.25


def test_cuts_between_tied_times_are_reported():
    rows = bc.simulate(3000, {"x": 0.7}, unit=0.5, seed=1)
    with pytest.warns(bc.BayesCoxWarning, match="standard errors from the Cox estimate"):
        bc.fit("Surv(time, event) ~ x", rows, intervals=np.arange(0.25, 6, 0.5), seed=1)


def test_a_level_prior_far_from_the_covariates_does_not_overflow():
    rows = bc.simulate(300, {"x": 0.7}, seed=1)
    vague = {"baseline_level": bc.Prior("Normal", sigma=1e5)}
    fit = bc.fit("Surv(time, event) ~ I(x + 2010)", rows, priors=vague, seed=1)
    assert gaps(fit).max() < 1


def test_a_prior_on_the_wrong_scale_is_refused():
    with pytest.raises(bc.PriorError, match="log of the hazard ratio"):
        bc.fit(FORMULA, LUNG, priors={"age": bc.Prior("Normal", mu=20, sigma=0.001)})


def test_times_rounded_for_only_some_rows_agree_with_cox():
    rows = bc.simulate(5000, {"a": 0.7}, baseline=bc.datasets.Weibull(1.2, 4), follow_up=10, seed=1)
    rows["time"] = rows["time"].mask(rows.index % 10 > 0, np.ceil(rows["time"]))
    fit = bc.fit("Surv(time, event) ~ a", rows, seed=1)
    assert bc.compare_with_cox(fit).table["gap"].abs().max() < 0.5


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (lambda rows: None, "returned nothing"),
        (lambda rows: np.zeros(5), r"each of the 228 rows .* shape \(5,\)"),
        (lambda rows: rows[["age"]].to_numpy(), r"shape \(228, 1\)"),
        (lambda rows: pm.Normal("slope") * rows["meal.cal"].to_numpy(), "missing value"),
    ],
)
def test_an_extra_predictor_is_checked(extra, cause):
    lung = bc.datasets.load("lung")
    with pytest.raises(bc.BayesCoxError, match=cause):
        bc.build_model("Surv(time, status == 2) ~ sex", lung, extra_predictor=extra)


def test_a_smooth_effect_needs_more_than_one_interval():
    with pytest.raises(bc.OptionError, match="more than one interval"):
        bc.fit("Surv(time, status) ~ tv(karno)", bc.datasets.load("veteran"), intervals=1)
