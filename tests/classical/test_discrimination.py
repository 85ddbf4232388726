"""Concordance and time-dependent ROC curves against sums over every pair."""

import numpy as np
import pandas as pd
import pytest

import bayescox as bc
from bayescox.classical.concordance import concordance_over
from bayescox.classical.risk_sets import RiskSets
from bayescox.data.cohort import build_cohort


def cohort_table(seed, n=50):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 5, n)
    stop = 1 + rng.poisson(7 - x)
    columns = {"start": rng.integers(0, stop), "stop": stop, "event": rng.random(n) < 0.6, "x": x}
    return pd.DataFrame(columns | {"g": rng.integers(0, 3, n), "w": rng.uniform(0.5, 2, n)})


def concordance(cohort, score):
    sets = RiskSets.of(cohort)
    return concordance_over(cohort, [(sets, score[sets.row])])


def share_in_order(score, pairs):
    return np.sum(pairs * (1 + np.sign(score[:, None] - score)) / 2) / pairs.sum()


def influence(statistic, weights):
    steps = 1e-6 * np.diag(weights)
    return (
        np.array([statistic(weights + step) - statistic(weights - step) for step in steps]) / 2e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_concordance_and_its_jackknife(seed):
    data = cohort_table(seed)
    start, stop, event, x, g, w = (data[name].to_numpy() for name in data)
    time = stop[:, None]
    outlives = (start < time) & ((stop > time) | (stop == time) & ~event)
    comparable = event[:, None] & outlives & (g[:, None] == g)

    def statistic(weights):
        return share_in_order(x, comparable * np.outer(weights, weights))

    cohort = build_cohort("Surv(start, stop, event) ~ strata(g)", data, weights="w")
    noise = 1 + 2e-16 * (np.arange(len(x)) % 3)
    found = concordance(cohort, x * noise)
    assert found.estimate == pytest.approx(statistic(w), rel=1e-12)
    assert found.se == pytest.approx(np.linalg.norm(influence(statistic, w)), rel=1e-7)


def test_concordance_without_a_comparable_pair_is_missing():
    cohort = build_cohort("Surv(t, e) ~ 1", pd.DataFrame({"t": [1, 1], "e": [1, 1]}))
    assert np.isnan(concordance(cohort, np.arange(2.0)).estimate)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("terms", ["x", "x + strata(g)", "tv(x, breaks=[4])", "x + cluster(g)"])
def test_auc_and_its_jackknife(seed, terms):
    data = cohort_table(seed)
    fit = bc.coxph(f"Surv(stop, event) ~ {terms}", data, weights="w")
    _, stop, event, _, g, w = (data[name].to_numpy() for name in data)
    risk = 1 - fit.survival(data, 6, extrapolate=True)["survival"].to_numpy()

    def statistic(weights):
        uncensored = np.ones(len(stop))
        for time in np.unique(stop):
            staying = weights[stop > time].sum()
            if staying:
                uncensored[stop > time] *= staying / (
                    staying + weights[(stop == time) & ~event].sum()
                )
        cases = weights * (event & (stop <= 6)) / uncensored
        return share_in_order(risk, np.outer(cases, weights * (stop > 6)))

    roc, parts = fit.roc([6, 4]), influence(statistic, w)
    se = np.linalg.norm(np.bincount(g, parts) if "cluster" in terms else parts)
    assert roc.auc.loc[6, "auc"] == pytest.approx(statistic(w), rel=1e-12)
    assert roc.auc.loc[6, "se"] == pytest.approx(se, rel=1e-6)
    curve = roc.curve[roc.curve["time"] == 6]
    assert -np.trapezoid(curve["sensitivity"], curve["specificity"]) == pytest.approx(statistic(w))
    np.testing.assert_allclose(curve["threshold"][1:], np.unique(risk)[::-1])


def test_a_roc_curve_on_paper():
    # The censoring at 2 leaves 3 of 4, so the case at 3 weighs 4/3 against 1 for the case at 1.
    data = pd.DataFrame({"t": [1, 2, 3, 4, 5], "e": [1, 0, 1, 1, 0], "x": [4, 3, 1, 2, 0]})
    roc = bc.coxph("Surv(t, e) ~ x", data).roc(3)
    np.testing.assert_allclose(roc.curve["sensitivity"], [0, 3 / 7, 3 / 7, 3 / 7, 1, 1])
    np.testing.assert_allclose(roc.curve["specificity"], [1, 1, 1, 0.5, 0.5, 0])
    np.testing.assert_allclose(roc.auc.loc[3, ["auc", "cases", "controls"]], [5 / 7, 2, 2])


@pytest.mark.parametrize(
    ("outcome", "time", "message"),
    [
        ("start, stop", 5, r"does not apply to Surv\(start, stop, event\)"),
        ("stop", 0.5, "no cases or no controls at 0.5"),
        ("stop", 99, "no cases or no controls at 99"),
    ],
)
def test_roc_refusals(outcome, time, message):
    with pytest.raises(bc.OptionError, match=message):
        bc.coxph(f"Surv({outcome}, event) ~ x", cohort_table(0)).roc(time)


def test_the_error_of_an_area_counts_whole_weights_as_subjects():
    rows = cohort_table(0).assign(w=np.arange(50) % 7 + 1)
    formula, repeated = "Surv(stop, event) ~ x", rows.loc[rows.index.repeat(rows["w"])]
    one, other = bc.coxph(formula, rows, weights="w"), bc.coxph(formula, repeated)
    np.testing.assert_allclose(*(fit.roc([4, 6]).auc[["auc", "se"]] for fit in (one, other)))
