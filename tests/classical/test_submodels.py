"""Likelihoods of submodels that are found without refitting, against fits of their own."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import bayescox as bc
from bayescox.classical.cox import fit_cox
from bayescox.classical.nested import Merit
from bayescox.classical.parametric import fit_parametric
from bayescox.classical.submodels import design_of, quick_logliks
from bayescox.data.design import build_design

VETERAN = bc.datasets.load("veteran").assign(w=1 + np.arange(137) % 3)
VETERAN["entry"] = VETERAN["time"] * (np.arange(137) % 4) / 8
TERMS = "celltype + age + trt * prior + offset(diagtime / 100)"


def submodels(design):
    terms = design.formula.terms
    firsts = [frozenset(terms[:count]) for count in range(len(terms))]
    return firsts + [frozenset(terms) - {term} for term in terms]


@pytest.mark.parametrize("outcome", ["Surv(time, status)", "Surv(entry, time, status)"])
@pytest.mark.parametrize(
    ("fitter", "option", "extra"),
    [
        (fit_cox, "efron", "karno + strata(diagtime > 5)"),
        (fit_cox, "breslow", "tv(karno, breaks=[50])"),
        (fit_cox, "efron", "tv(karno, form='log')"),
        (fit_parametric, "weibull", "karno"),
        (fit_parametric, "exponential", "karno"),
    ],
)
def test_quick_likelihoods_are_those_of_refits(outcome, fitter, option, extra):
    design = build_design(f"{outcome} ~ {TERMS} + {extra}", VETERAN, weights="w")
    found = quick_logliks(fitter(design, option), submodels(design))
    assert len(found) >= 8
    for model, (parameters, loglik) in found.items():
        own = fitter(design_of(design, model), option).maximum
        assert parameters == len(own.parameters)
        assert loglik == pytest.approx(own.at.loglik, abs=1e-8, rel=0)


def awkward(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t([1, 30, 30], (20, 3))
    x[:, 2] = x[:, 2] > 1
    x[0, 2] = 1
    score = np.clip(x @ [1, seed / 4, seed % 5], -30, 30) + rng.gumbel(size=20)
    data = pd.DataFrame(x, columns=list("abc"))
    data = data.assign(time=pd.Series(-score).rank(), event=rng.random(20) < 0.8)
    return build_design("Surv(time, event) ~ a + b + c", data)


@pytest.mark.parametrize("seed", range(24))
def test_small_data_with_strong_effects_outliers_or_no_maximum(seed):
    design = awkward(seed)
    models = submodels(design)
    found = [merit.loglik for merit in Merit.of_each(fit_cox(design), models)]
    expected = [fit_cox(design_of(design, model)).loglik for model in models]
    assert found == pytest.approx(expected, abs=1e-7, rel=0)


def test_many_terms_are_dropped_in_several_batches():
    data = bc.simulate(400, {f"x{j}": np.cos(j) / 4 for j in range(30)}, seed=1)
    table = bc.drop_terms(bc.coxph("Surv(time, event) ~ .", data))
    for name in ("x0", "x16", "x29"):
        own = bc.coxph(f"Surv(time, event) ~ . - {name}", data)
        found = table.loc[name, ["loglik", "aic", "bic"]].tolist()
        assert found == pytest.approx([own.loglik, own.aic, own.bic], abs=1e-8, rel=0)


def highest_loglik(fit, place, value):
    """By a general optimiser, on sums of exponentials that cannot overflow. No times are tied."""
    design = fit.design
    at_risk = design.stop >= design.stop[design.event, None]
    others = np.delete(design.x, place, axis=1)

    def loss(beta):
        log_risk = others @ beta + value * design.x[:, place]
        totals = np.logaddexp.reduce(np.where(at_risk, log_risk, -np.inf), axis=1)
        return totals.sum() - log_risk[design.event].sum()

    starts = (np.zeros(2), np.delete(fit.maximum.parameters, place))
    return -min(optimize.minimize(loss, start).fun for start in starts)


@pytest.mark.filterwarnings("ignore:An end of the interval is missing")
@pytest.mark.parametrize("seed", range(24))
def test_profile_intervals_end_at_the_floor_even_with_outliers(seed):
    fit = fit_cox(awkward(seed))
    with np.errstate(divide="ignore"):
        ends = np.log(fit.profile_intervals()[["lower", "upper"]].to_numpy())
    assert fit.cautions or np.isfinite(ends).all()
    for place, side in np.argwhere(np.isfinite(ends)):
        drop = fit.loglik - highest_loglik(fit, place, ends[place, side])
        assert drop == pytest.approx(3.841458820694124 / 2, abs=1e-6)


def test_an_end_that_overflow_hides_is_missing_and_not_too_near():
    # The effects of b and c can outgrow any effect of a, so no value of it is rejected.
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.standard_t(1, 15), "c": rng.normal(size=15), "event": True})
    data["b"] = rng.normal(size=15)
    data["time"] = (data["b"] + data["c"] / 3).rank()
    fit = fit_cox(build_design("Surv(time, event) ~ a + b + c", data))
    with pytest.warns(bc.BayesCoxWarning, match="An end of the interval is missing for 'a'"):
        ends = fit.profile_intervals("a")
    assert not any(0 < ends[side].item() < np.inf for side in ("lower", "upper"))
