"""Standardised curves and contrasts, against means of individual predictions."""

import numpy as np
import pandas as pd
import pytest

import bayescox as bc
from bayescox.bayes.integrals import Integrals
from bayescox.bayes.predictions import population
from bayescox.bayes.row_blocks import rows_of
from tests.bayes.monte_carlo import ERRORS_ALLOWED, assert_same_distribution
from tests.bayes.predictions.by_hand import PEOPLE
from tests.bayes.shared_fits import quick_fit

ARMS = ({"treated": 1}, {"treated": 0})
TIMES = [1.8, 0.7]


def test_a_fixed_population_is_the_mean_of_its_members(awkward):
    options = {"bootstrap": False, "as_draws": True}
    survival = awkward.adjusted_survival("treated", TIMES, **options)
    area = awkward.adjusted_restricted_mean("treated", TIMES, **options)
    for arm in (0, 1):
        people, group = awkward.design.frame.assign(treated=arm), f"treated={arm}"
        for found, each in [(survival, awkward.survival), (area, awkward.restricted_mean)]:
            expected = each(people, TIMES, as_draws=True).mean("row")
            np.testing.assert_allclose(found.sel(group=group), expected)


def test_contrasts_are_those_of_the_curves_draw_by_draw(awkward):
    risk = 1 - awkward.adjusted_survival({"treated": [1, 0]}, TIMES, as_draws=True).values
    area = awkward.adjusted_restricted_mean({"treated": [1, 0]}, TIMES, as_draws=True).values
    expected = {
        "risk_difference": risk[:, :, 0] - risk[:, :, 1],
        "risk_ratio": risk[:, :, 0] / risk[:, :, 1],
        "restricted_mean_difference": area[:, :, 0] - area[:, :, 1],
    }
    draws = awkward.adjusted_contrast(*ARMS, TIMES, as_draws=True)
    table = awkward.adjusted_contrast(*ARMS, TIMES)
    assert list(table) == ["quantity", "time", "estimate", "lower", "upper", "prob_higher"]
    for name, values in expected.items():
        np.testing.assert_allclose(draws.sel(quantity=name), values, atol=1e-12)
        rows = table[table["quantity"] == name]
        np.testing.assert_allclose(rows["estimate"], np.median(values, axis=(0, 1)))
        higher = values > (name == "risk_ratio")
        np.testing.assert_allclose(rows["prob_higher"], higher.mean(axis=(0, 1)))


def test_the_bootstrap_adds_the_variance_of_a_sample_mean(plain):
    mean = plain.adjusted_survival(times=60, as_draws=True)[..., 0, 0].values
    each = plain.survival(None, 60, as_draws=True)[..., 0].values
    standard = (mean - each.mean(axis=2)) / np.sqrt(each.var(axis=2) / (plain.n + 1))
    assert abs(standard.mean()) < ERRORS_ALLOWED / np.sqrt(standard.size)
    assert abs(standard.std() - 1) < ERRORS_ALLOWED / np.sqrt(2 * standard.size)


def test_weights_equal_repeated_rows_in_any_order(awkward):
    weighted = {"newdata": PEOPLE.assign(n=[3, 1]), "weights": "n"}
    for bootstrap in (False, True):
        pd.testing.assert_frame_equal(
            awkward.adjusted_contrast(*ARMS, TIMES, bootstrap=bootstrap, **weighted),
            awkward.adjusted_contrast(
                *ARMS, TIMES, newdata=PEOPLE.iloc[[1, 0, 0, 0]], bootstrap=bootstrap
            ),
        )
    found = awkward.adjusted_survival(times=TIMES, as_draws=True, **weighted)[:, :, 0]
    each = awkward.survival(PEOPLE, TIMES, as_draws=True).values
    np.testing.assert_allclose(found, 0.75 * each[:, :, 0] + 0.25 * each[:, :, 1])


def test_sampling_a_large_population_changes_little(monkeypatch):
    effects = {"treated": -0.5, "x": 1.5}
    data = bc.simulate(4000, effects, binary=["treated"], follow_up=2, seed=1)
    fit = bc.fit("Surv(time, event) ~ treated * x", data, draws=400, seed=1, progress=False)

    def contrasts():
        return [
            fit.adjusted_contrast(*ARMS, 0.3, bootstrap=bootstrap, as_draws=True).values
            for bootstrap in (False, True)
        ] + [fit.adjusted_survival(times=0.3, as_draws=True).values]

    fixed, *sampled = contrasts()
    monkeypatch.setattr(population, "SAMPLE_SIZE", len(data))
    exact, *whole = contrasts()
    added = (fixed - exact).var(axis=(0, 1)) / exact.var(axis=(0, 1))
    assert ((added > 0) & (added < 4 / 1000)).all()
    for one, other in zip(sampled, whole, strict=True):
        assert_same_distribution(one, other)


def test_merging_like_rows_keeps_the_mean_curve():
    data = bc.simulate(20_000, {"x": 1.0, "y": 0.5}, follow_up=2, seed=1).assign(s=[0, 1] * 10_000)
    fit = quick_fit("Surv(time, event) ~ x + offset(y / 2) + strata(s)", data, draws=50)
    hazards, rows = fit.hazards.mean(), rows_of(fit.design, slice(None))
    share, arguments = np.full(fit.n, 1 / fit.n), (Integrals.risk, np.array(TIMES))
    merged = population._merged(hazards, rows, share)
    assert len(merged[1]) < fit.n / 4
    found = population._sum(Integrals(hazards), *merged, *arguments)
    exact = population._sum(Integrals(hazards), rows, share[:, None], *arguments)
    np.testing.assert_allclose(found, exact, rtol=0, atol=4e-7)


def test_the_table_has_the_classical_rows(plain):
    ours, theirs = plain.adjusted_survival("trt"), plain.cox.adjusted_survival("trt")
    assert list(ours) == list(theirs)
    pd.testing.assert_frame_equal(ours[["group", "time"]], theirs[["group", "time"]])
    assert (ours["survival"] - theirs["survival"]).abs().max() < 0.05


def test_a_mean_over_strata_ends_with_the_shortest(awkward):
    with pytest.warns(bc.BayesCoxWarning, match="ends at 2"):
        table = awkward.adjusted_contrast(*ARMS, [2, 2.5]).set_index("time").iloc[:, 1:]
    assert table.loc[2].notna().all(axis=None)
    assert table.loc[2.5].isna().all(axis=None)
    assert awkward.adjusted_survival({"stratum": "a"}, 2.5).notna().all(axis=None)


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        (({"treated": 1}, {"x": 0}), {}, "set the same columns"),
        (("treated", "treated"), {}, "set the same columns"),
        (({"treated": [1, 0]}, {"treated": 0}), {}, "one value for each column"),
        (({"treatd": 1}, {"treatd": 0}), {}, "Did you mean 'treated'"),
        (ARMS, {"bootstrap": "yes"}, "bootstrap must be"),
        (ARMS, {"weights": "age"}, "column of newdata"),
        (ARMS, {"newdata": PEOPLE.head(0)}, "no rows"),
        (ARMS, {"newdata": PEOPLE.assign(x=[0, None])}, "'x' is missing in row 'bob'"),
        (ARMS, {"newdata": PEOPLE, "weights": "x"}, "must be positive.*'bob'"),
        (ARMS, {"newdata": PEOPLE.assign(w=0.5), "weights": "w", "bootstrap": True}, "not whole"),
    ],
)
def test_refusals(awkward, arms, options, message):
    with pytest.raises(bc.BayesCoxError, match=message):
        awkward.adjusted_contrast(*arms, 1, **options)


def test_given_is_the_mean_of_conditional_predictions(awkward):
    options = {"given": 0.9, "as_draws": True}
    contrast = awkward.adjusted_contrast(*ARMS, TIMES, bootstrap=False, **options)
    survival = awkward.adjusted_survival("treated", TIMES, bootstrap=False, **options)
    people = [awkward.design.frame.assign(**arm) for arm in ARMS]
    alive = [awkward.survival(rows, TIMES, **options).mean("row") for rows in people]
    area = [awkward.restricted_mean(rows, TIMES, **options).mean("row") for rows in people]
    for found, expected in [
        (survival.sel(group="treated=1"), alive[0]),
        (contrast.sel(quantity="risk_difference"), alive[1] - alive[0]),
        (contrast.sel(quantity="restricted_mean_difference"), area[0] - area[1]),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_one_contrast_alone_is_the_same_as_among_the_three():
    fit = quick_fit("Surv(time, status) ~ karno + trt", bc.datasets.load("veteran"), draws=50)
    sides = {"trt": 2}, {"trt": 1}, [30, 90]
    for name, part in fit.adjusted_contrast(*sides).groupby("quantity"):
        alone = fit.adjusted_contrast(*sides, quantity=name)
        pd.testing.assert_frame_equal(alone, part.reset_index(drop=True))
    with pytest.raises(bc.OptionError, match="Did you mean 'risk_ratio'"):
        fit.adjusted_contrast(*sides, quantity="risk ratio")
