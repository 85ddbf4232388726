"""The studies that refit: baseline, adjustment and the user's own scenarios."""

import numpy as np
import polars as pl
import pytest

import bayescox as bc
from bayescox.sensitivity import adjustment, baseline, scenarios
from tests.sensitivity.tables import assert_cox_is, assert_same_posterior, rows

QUICK = {"intervals": 8, "chains": 2, "seed": 1, "progress": False}
OUTCOME = "Surv(time, status == 2) ~ "


def test_the_default_baseline_study(quick, lung):
    study = baseline(quick, progress=False)
    grids = ["2 intervals", "16 intervals", "equal widths", "equal events"]
    ties = ["breslow", "marginal", "exact"]
    expected = ["base", *grids, "smoother", "rougher", *(f"{rule} ties" for rule in ties)]
    assert list(study.table["scenario"].unique()) == expected
    assert study.holds
    for rule in ties:
        cox = bc.coxph(str(quick.design.formula), lung, ties=rule)
        assert_cox_is(rows(study, f"{rule} ties"), cox)
    assert (rows(study, "exact ties")["method"] == "Cox only").all()


@pytest.mark.filterwarnings("ignore:.*standard errors from the Cox estimate")
def test_a_baseline_that_cannot_bend_biases_the_estimate():
    data = bc.simulate(400, {"x": 1.0}, baseline=bc.datasets.Weibull(3), seed=1)
    fit = bc.fit("Surv(time, event) ~ x", data, **QUICK)
    flat = {
        "flat": bc.Prior("LogNormal", mu=-7, sigma=0.1),
    }
    study = baseline(fit, intervals=[1], smoothing=flat, progress=False)
    exponential = bc.fit("Surv(time, event) ~ x", data, **QUICK | {"intervals": 1}).summary()
    assert_same_posterior(rows(study, "1 intervals"), exponential, draws=2000)
    assert rows(study, "1 intervals")["change"].item() < -5 * fit.summary()["sd"].item()
    flat_fit = bc.fit(
        "Surv(time, event) ~ x", data, priors={"baseline_scale": flat["flat"]}, **QUICK
    )
    assert_same_posterior(rows(study, "flat"), flat_fit.summary(), draws=2000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"intervals": 10}, r"a list with one entry a scenario: \[10\]"),
        ({"intervals": [5, 5]}, "a name of its own"),
        ({"intervals": []}, "at least one scenario"),
        ({"ties": ["effron"]}, "Did you mean 'efron'"),
    ],
)
def test_baseline_refusals(quick, options, message):
    with pytest.raises(bc.OptionError, match=message):
        baseline(quick, progress=False, **options)


def test_adjustment_keeps_the_same_rows(lung):
    formula = OUTCOME + "ph.ecog + wt.loss + age + I(age^2) + strata(sex)"
    with pytest.warns(bc.BayesCoxWarning, match="dropped 15"):
        fit = bc.fit(formula, lung, **QUICK)
    study, complete = adjustment(fit, progress=False), lung.dropna(subset=["ph.ecog", "wt.loss"])
    expected = {
        "crude": "ph.ecog",
        "without wt.loss": "ph.ecog + age + I(age^2) + strata(sex)",
        "without age, I(age^2)": "ph.ecog + wt.loss + strata(sex)",
        "without strata(sex)": "ph.ecog + wt.loss + age + I(age^2)",
    }
    assert list(study.table["scenario"].unique()) == ["base", *expected]
    assert (study.table["n"] == 213).all()
    for name, terms in expected.items():
        assert_cox_is(rows(study, name), bc.coxph(OUTCOME + terms, complete))
    crude = rows(study, "crude")
    assert_same_posterior(crude, bc.fit(OUTCOME + "ph.ecog", complete, **QUICK).summary(), 2000)
    ratio = np.exp(crude["coef"].item() - fit.summary().loc["ph.ecog", "coef"])
    assert crude["hr_change"].item() == pytest.approx(ratio - 1)
    assert "The crude hazard ratio is" in study.conclusion


def test_terms_tied_to_the_exposure_stay(lung):
    study = adjustment(bc.fit(OUTCOME + "sex * age", lung, **QUICK), progress=False)
    assert "no covariate that can be dropped" in study.conclusion


def test_a_scenario_equals_the_fit_that_it_describes(quick, lung):
    choices = {
        "formula": OUTCOME + "factor(sex) + wt.loss",
        "priors": {"wt.loss": bc.Prior("Normal", mu=0.02, sigma=0.002)},
        "intervals": [100, 300, 600],
        "ties": "breslow",
    }
    mixed = {"mixed": choices | {"subset": "age < 70 & inst != 1"}}
    study = scenarios(quick, mixed, data=pl.from_pandas(lung), progress=False)
    data = lung.dropna(subset=["inst", "wt.loss"]).query("age < 70 and inst != 1")
    real = bc.fit(data=data, **choices, chains=2, seed=2, progress=False)
    assert_same_posterior(rows(study, "mixed"), real.summary(), draws=2000)
    assert_cox_is(rows(study, "mixed"), real.cox)
    assert "with missing values (wt.loss:" in study.conclusion
    assert "), losing " in study.conclusion


def test_a_subset_keeps_the_meaning_of_the_coefficients(lung):
    formula = OUTCOME + "scale(age) + factor(sex) + factor(ph.ecog)"
    with pytest.warns(bc.BayesCoxWarning, match="dropped 1 "):
        fit = bc.fit(formula, lung, **QUICK)
    subsets = {"women": lung["sex"] == 2, "ill": "ph.ecog > 0"}
    study = scenarios(fit, {name: {"subset": s} for name, s in subsets.items()}, progress=False)
    data = lung.dropna(subset="ph.ecog")
    data = data.assign(z=(data["age"] - data["age"].mean()) / data["age"].std())
    women = bc.coxph(OUTCOME + "z + factor(ph.ecog)", data.query("sex == 2"))
    assert_cox_is(rows(study, "women"), women)
    assert "constant in these rows: 'sex'" in rows(study, "women")["note"].iloc[0]
    assert list(rows(study, "ill").index) == ["scale(age)", "sex[2]"]
    assert "having another reference level" in study.conclusion


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"formula": OUTCOME + "inst"}, "as data="),
        ({"subset": "age > 200"}, "no events"),
        ({"subset": "age.max() > 1"}, r"age.max\(\) is not offered"),
        ({"subset": [1, 2]}, "True or False for each of the 228 rows"),
        ({"priors": {"weight": bc.Prior("Normal")}}, "nothing named 'weight'"),
        ({"intervals": 0}, "whole number"),
    ],
)
def test_a_failing_scenario_is_reported_in_its_row(quick, choices, message):
    with pytest.warns(bc.BayesCoxWarning, match=f"'bad' failed.*{message}"):
        study = scenarios(quick, {"bad": choices}, progress=False)
    assert rows(study, "bad")["note"].str.contains(message).all()
    assert not study.holds
    assert "No scenario gave an estimate" in " ".join(repr(study).split())


def test_an_unknown_key_is_refused(quick):
    with pytest.raises(bc.OptionError, match="Did you mean 'priors'"):
        scenarios(quick, {"typo": {"prior": {}}}, progress=False)


def test_unhealthy_draws_are_flagged(lung):
    with pytest.warns(bc.BayesCoxWarning):
        fit = bc.fit(OUTCOME + "age", lung, draws=50, **QUICK)
    with pytest.warns(bc.BayesCoxWarning, match="not healthy for 'base' and 'again'"):
        study = scenarios(fit, {"again": {}}, progress=False)
    assert not study.table["healthy"].any()


def test_many_smaller_models_with_many_events_are_approximated(monkeypatch):
    data = bc.simulate(2_000, {"a": 0.5, "b": 0.5, "c": -0.3}, correlation=0.4, seed=1)
    fit = bc.fit("Surv(time, event) ~ a + b + c", data, **QUICK)
    sampled = adjustment(fit, progress=False)
    monkeypatch.setattr("bayescox.sensitivity.covariate_adjustment._MOST_REFITS", 2)
    found = adjustment(fit, progress=False)
    for name in ("crude", "without b"):
        one, other = rows(found, name), rows(sampled, name)
        assert (set(one["method"]), set(other["method"])) == ({"normal"}, {"refit"})
        assert_same_posterior(one.assign(ess=np.inf), other)
        np.testing.assert_array_equal(one["cox_hr"], other["cox_hr"])


@pytest.mark.parametrize("right", ["factor(sex)/age", "age:strata(sex) + strata(sex)"])
def test_a_subset_keeps_the_adjustment_inside_an_interaction(lung, right):
    fit = bc.fit(f"{OUTCOME}ph.ecog + {right}", lung.dropna(subset="ph.ecog"), **QUICK)
    study = scenarios(fit, {"women": {"subset": "sex == 2"}}, progress=False)
    assert_cox_is(rows(study, "women"), bc.coxph(f"{OUTCOME}ph.ecog + age", lung[lung.sex == 2]))
    assert "come down to 'age'" in study.conclusion


def test_a_subset_drops_an_interaction_with_zero(lung):
    fit = bc.fit(f"{OUTCOME}odd + age:I(sex - 1)", lung.assign(odd=lung.index % 2), **QUICK)
    study = scenarios(fit, {"men": {"subset": "sex == 1"}}, progress=False)
    assert list(study.table.query("scenario == 'men'")["coefficient"]) == ["odd"]


def test_a_formula_with_another_reference_level_is_not_compared():
    veteran = bc.datasets.load("veteran")
    fit = bc.fit("Surv(time, status) ~ celltype * trt + karno", veteran, **QUICK)
    recoded = "Surv(time, status) ~ C(celltype, ref='smallcell') * trt + karno"
    study = scenarios(fit, {"recoded": {"formula": recoded}}, term="karno", progress=False)
    assert list(study.table.query("scenario == 'recoded'")["coefficient"]) == ["karno"]
    assert "another reference level" in study.conclusion


def test_a_main_effect_is_compared_only_at_the_same_values_of_its_partners(lung):
    fit = bc.fit(f"{OUTCOME}age * factor(sex) + odd", lung.assign(odd=lung.index % 2), **QUICK)
    choices = {
        "men": {"subset": "sex == 1"},
        "women": {"subset": "sex == 2"},
        "more": {"formula": f"{OUTCOME}age * factor(sex) + odd * third"},
    }
    data = lung.assign(odd=lung.index % 2, third=lung.index % 3)
    table = scenarios(fit, choices, data=data, progress=False).table
    shown = table.groupby("scenario")["coefficient"].agg(set)
    assert (shown["men"], shown["women"]) == ({"age", "odd"}, {"odd"})
    assert shown["more"] & set(fit.design.names) == {"age", "sex[2]", "age:sex[2]"}
