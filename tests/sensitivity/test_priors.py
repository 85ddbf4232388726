import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescox as bc
from bayescox.sensitivity.outcomes import Outcome
from bayescox.sensitivity.power_scaling import power_scale
from bayescox.sensitivity.prior_changes import Posterior
from tests.sensitivity.tables import assert_cox_is, assert_same_posterior, rows


def normal(mu, sigma):
    return bc.Prior("Normal", mu=mu, sigma=sigma)


def refit(fit, lung, priors):
    formula = str(fit.design.formula)
    return bc.fit(formula, lung, priors=priors, seed=2, progress=False).summary()


@pytest.fixture(scope="module")
def default(fit):
    return bc.sensitivity.priors(fit, progress=False)


def test_the_default_study_has_three_priors_beside_the_base(fit, default):
    table = default.table
    assert list(table.columns[:7]) == [
        "scenario",
        "coefficient",
        "coef",
        "sd",
        "hr",
        "lower",
        "upper",
    ]
    assert list(table["scenario"].unique()) == ["base", "vague", "sceptical", "enthusiastic"]
    columns = ["coef", "sd", "hr", "lower", "upper", "prob_above_1"]
    np.testing.assert_array_equal(rows(default, "base")[columns], fit.summary()[columns])
    assert_cox_is(rows(default, "sceptical"), fit.cox)
    assert default.holds
    assert table["healthy"].all()
    assert "'sex[2]'" in default.conclusion
    assert "holds in all 3 scenarios" in default.conclusion
    assert "tips under a prior" in " ".join(repr(default).split())
    assert "sweep" in default._repr_html_()


@pytest.mark.parametrize(
    "priors",
    [
        {"sex": normal(-0.2, 0.4), "age": normal(0.01, 0.02)},
        {"baseline_scale": bc.Prior("LogNormal", mu=0.5, sigma=0.5)},
    ],
)
def test_a_reweighted_scenario_equals_a_refit(fit, lung, priors):
    found = rows(bc.sensitivity.priors(fit, {"other": priors}, progress=False), "other")
    assert (found["method"] == "reweighted").all()
    assert (found["pareto_k"] < 0.7).all()
    assert_same_posterior(found, refit(fit, lung, priors))


def test_reweighting_replaces_a_default_on_an_averaged_effect(lung):
    centred = lung.assign(age=lung["age"] - 58, sex=lung["sex"] - 1)
    fit = bc.fit("Surv(time, status == 2) ~ sex * age", centred, seed=1, progress=False)
    priors = {"sex": normal(-0.2, 0.35)}
    study = bc.sensitivity.priors(fit, {"other": priors}, progress=False)
    assert (rows(study, "other")["method"] == "reweighted").all()
    assert_same_posterior(rows(study, "other"), refit(fit, centred, priors))
    assert "With 'sex:age' in the model" in study.conclusion


def test_a_prior_in_conflict_with_the_data_is_refitted(fit, lung):
    priors = {"sex": normal(0.5, 0.1)}
    study = bc.sensitivity.priors(fit, {"conflict": priors}, progress=False)
    assert (rows(study, "conflict")["method"] == "refit").all()
    assert_same_posterior(rows(study, "conflict"), refit(fit, lung, priors))
    assert not study.holds
    assert "does not hold in 1 of 1 scenario: 'conflict' gives 1.2" in study.conclusion


def test_a_refit_serves_the_scenarios_near_it(fit, lung):
    scenarios = {f"{mu:.2f}": {"sex": normal(mu, 0.1)} for mu in np.linspace(0.46, 0.54, 9)}
    study = bc.sensitivity.priors(fit, scenarios, progress=False)
    methods = study.table.groupby("scenario")["method"].first()
    assert methods.value_counts().to_dict() == {"reweighted": 8, "fit": 1, "refit": 1}
    assert rows(study, "0.54")["note"].iloc[0].startswith("From the refit of")
    assert_same_posterior(rows(study, "0.54"), refit(fit, lung, scenarios["0.54"]))


def test_the_fits_own_priors_give_back_the_fit(fit):
    study = bc.sensitivity.priors(fit, {"same": {}}, progress=False)
    columns = ["coef", "sd", "hr", "lower", "upper", "prob_above_1"]
    np.testing.assert_allclose(rows(study, "same")[columns], fit.summary()[columns], rtol=1e-9)


def test_another_family_is_reweighted_without_compiling(fit):
    prior = bc.Prior("TruncatedNormal", mu=0, sigma=2.5, upper=-0.4)
    found = rows(bc.sensitivity.priors(fit, {"cut": {"sex": prior}}, progress=False), "cut")
    draws = fit.hazards.beta[:, 0]
    assert found.loc["sex[2]", "coef"] == pytest.approx(draws[draws < -0.4].mean(), abs=1e-6)
    assert found.loc["sex[2]", "upper"] < np.exp(-0.4)


def test_draws_cannot_stand_for_values_that_their_prior_ruled_out(fit):
    def resolved(prior):
        return fit.problem.resolve({"sex": prior})

    posterior = Posterior(fit, Outcome.of(fit, "fit", 0.95), 0.95)
    posterior._priors = resolved(bc.Prior("Uniform", lower=-2, upper=1))
    assert np.isneginf(posterior.log_weights(resolved(normal(0, 1)))).all()
    narrower = resolved(bc.Prior("Uniform", lower=-1.9, upper=0.9))
    assert np.isfinite(posterior.log_weights(narrower)).all()


def test_a_scenario_outranks_the_fits_priors_and_keeps_the_rest(lung):
    own = {"sex[2]": normal(1, 0.01), "age": normal(0.05, 0.001)}
    formula = "Surv(time, status == 2) ~ factor(sex) + age"
    fit = bc.fit(formula, lung, priors=own, intervals=8, chains=2, seed=1, progress=False)
    study = bc.sensitivity.priors(fit, {"other": {"sex": normal(-1, 0.01)}}, progress=False)
    np.testing.assert_allclose(rows(study, "other")["coef"], [-1, 0.05], rtol=0.02)


def test_the_sweep_tips_where_a_normal_likelihood_would(fit, default):
    coef, se = fit.cox.summary().loc["sex[2]", ["coef", "se"]]
    expected = se / np.sqrt((coef / se / stats.norm.ppf(0.975)) ** 2 - 1)
    assert default.tipping_point == pytest.approx(expected, rel=0.2)
    sweep = default.details["sweep"].query("coefficient == 'sex[2]' and scenario != 'base'")
    assert ((sweep["upper"] < 1) == (sweep["prior_sd"] > default.tipping_point)).all()


def test_an_interval_that_includes_one_has_no_tipping_point(fit):
    study = bc.sensitivity.priors(fit, term="age", level=0.99, progress=False)
    assert study.tipping_point is None
    assert "no effect for a sceptical prior to overturn" in study.conclusion


def test_power_scaling_equals_arviz(fit, default):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        expected = az.psense_summary(fit.with_log_likelihood(), var_names="beta", round_to=9)
    found = default.details["power_scaling"]
    columns = ["prior", "likelihood"]
    np.testing.assert_allclose(found[columns], expected[columns], atol=1e-6)
    assert (found["diagnosis"] == "prior has little influence").all()


def test_power_scaling_of_expanded_rows_equals_arviz():
    data = bc.simulate(4_000, {"a": 0.5, "b": -0.3}, seed=1)
    formula = "Surv(time, event) ~ a + tv(b, breaks=[0.5])"
    fit = bc.fit(formula, data, draws=400, chains=2, seed=1, progress=False)
    assert fit.idata["sample_stats"].attrs["exact_rows"] < fit.n
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        expected = az.psense_summary(fit.with_log_likelihood(), var_names="beta", round_to=9)
    np.testing.assert_allclose(power_scale(fit)["likelihood"], expected["likelihood"], rtol=0.01)


def test_the_normal_sweep_of_a_strong_result_equals_refits():
    # About the rarest exposure that is not refitted.
    rng = np.random.default_rng(1)
    subjects = pd.DataFrame({"rare": 1 * (np.arange(2_000) < 60), "b": rng.normal(size=2_000)})
    data = bc.simulate(subjects, {"rare": 2.0, "b": 0.5}, seed=1)
    fit = bc.fit("Surv(time, event) ~ rare + b", data, chains=2, seed=1, progress=False)
    study = bc.sensitivity.priors(fit, {"same": {}}, sweep=True, progress=False)
    sweep = study.details["sweep"].query("method == 'normal'")
    assert len(sweep) >= 10
    near = sweep.iloc[[(sweep["prior_sd"] - study.tipping_point).abs().argmin()]]
    sceptic = {"near": {"rare": normal(0, near["prior_sd"].item())}}
    refit = rows(bc.sensitivity.priors(fit, sceptic, reweight=False), "near").loc[["rare"]]
    assert_same_posterior(near.set_index("coefficient").assign(ess=np.inf), refit)


def test_one_normal_approximation_serves_the_priors_near_it(monkeypatch):
    data = bc.simulate(5_000, {"a": 0.5, "b": 0.5}, binary=["a"], correlation=0.4, seed=1)
    fit = bc.fit("Surv(time, event) ~ a + b", data, chains=2, seed=1, progress=False)

    def sweep():
        study = bc.sensitivity.priors(fit, {"same": {}}, sweep=True, progress=False)
        return study.details["sweep"].query("method == 'normal'")

    shared = sweep()
    monkeypatch.setattr("bayescox.sensitivity.prior_changes._NEGLIGIBLE", 0)
    apart = sweep()
    assert 0 < ((shared["coef"] - apart["coef"]) / apart["sd"]).abs().max() < 0.005
    np.testing.assert_allclose(shared["sd"], apart["sd"], rtol=0.005)


def test_power_scaling_sees_a_conflict(lung):
    formula, own = "Surv(time, status == 2) ~ factor(sex)", {"sex": normal(0.3, 0.2)}
    fit = bc.fit(formula, lung, priors=own, seed=1, progress=False)
    study = bc.sensitivity.priors(fit, {"same": {}}, power_scaling=True, progress=False)
    assert study.details["power_scaling"]["diagnosis"].item() == "prior and data may conflict"


def test_the_conclusion_is_about_the_term_that_the_scenarios_change(fit):
    study = bc.sensitivity.priors(fit, {"mild": {"age": normal(0, 0.1)}}, progress=False)
    assert study.coefficient == "age"


def test_a_misspelt_prior_loses_no_other_scenario(fit):
    scenarios = {"typo": {"aeg": normal(0, 1)}, "fine": {"age": normal(0, 1)}}
    with pytest.warns(bc.BayesCoxWarning, match="'typo' failed.*Did you mean 'age'"):
        study = bc.sensitivity.priors(fit, scenarios, progress=False)
    assert rows(study, "typo")["hr"].isna().all()
    assert rows(study, "fine")["hr"].notna().all()
    with pytest.raises(bc.PriorError, match="Did you mean 'age'"):
        bc.sensitivity.priors(fit, {"typo": scenarios["typo"]}, progress=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenarios": {"age": normal(0, 1)}}, "must give each name a dict"),
        ({"scenarios": {}}, "must give each name a dict"),
        ({"scenarios": {"base": {}}}, "kept for the fit itself"),
        ({"scenarios": {"same": {}}, "hr": 0.7}, "either it or scenarios"),
        ({"hr": "x"}, "hr must be a finite number above 0"),
        ({"term": "sexx"}, "Did you mean 'sex'"),
        ({"level": 95}, "between 0 and 1"),
        ({"executor": 4}, "get_executor"),
    ],
)
def test_refusals(fit, options, message):
    with pytest.raises(bc.BayesCoxError, match=message):
        bc.sensitivity.priors(fit, progress=False, **options)


def test_a_cox_fit_is_refused(fit):
    with pytest.raises(bc.OptionError, match=r"result of bc\.fit"):
        bc.sensitivity.priors(fit.cox)
