"""The early hazard, when few have entered."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import bayescox as bc
from bayescox.bayes.problem import Problem
from bayescox.bayes.walks import Walk
from bayescox.data.design import build_design

FORMULA = "Surv(entry, exit, died) ~ 1"


def registry(rows=1500):
    """Ages at entry, and deaths with a hazard of exp(age / 12) / 12,000."""
    rng = np.random.default_rng(0)
    entry = np.append(20, np.round(20 + 78 * rng.beta(8, 3, rows - 1)))
    death = 12 * np.log(np.exp(entry / 12) + 1000 * rng.exponential(size=rows))
    return pd.DataFrame(
        {"entry": entry, "exit": np.fmin(death, entry + 9), "died": death < entry + 9}
    )


def problem_of(rows, formula=FORMULA, priors=None):
    return Problem.of(build_design(formula, rows), priors, None, "efron")


def covariance(walk):
    return (walk.path.T * walk.step_sd**2) @ walk.path


def test_trends_add_their_own_variance_to_a_walk():
    share = np.full(5, 0.2)
    walk, curves = (
        Walk.over(np.arange(1, 6) / 15, share),
        np.array([[0, 1, 2, 5, 9.0], [3, 1, 0, 0, 2]]),
    )
    centred = curves - curves.mean(axis=1, keepdims=True)
    assert_allclose(covariance(walk.with_trends(curves)), covariance(walk) + centred.T @ centred)


def test_a_hazard_that_rises_with_age_is_not_held_level_before_the_data():
    posterior = bc.fit(FORMULA, registry(), seed=1).idata.posterior
    early = posterior["log_baseline"].isel(stratum=0, interval=0)
    # At 50 the truth is -5.2, and the first interval ends before then.
    assert early.median() < -6


def test_cuts_follow_the_risk_set_as_it_fills():
    rows = pd.DataFrame({"entry": np.arange(128.0), "exit": 200 + np.arange(128.0), "died": 1})
    # The 4th and the 16th enter at 3 and at 15.
    assert_allclose(problem_of(rows).grid.cuts[:4], [0, 3, 15, 200])


def test_rows_split_from_one_origin_get_no_trend_and_no_cuts():
    rows = registry(200).eval("time = exit - entry")
    whole = problem_of(rows, "Surv(time, died) ~ 1")
    split = problem_of(
        bc.split_follow_up("Surv(time, died)", rows, [2, 5]), "Surv(start, stop, event) ~ 1"
    )
    assert_allclose(split.grid.cuts, whole.grid.cuts)
    assert_allclose(split.baseline_walk.path, whole.baseline_walk.path, atol=1e-12)


def test_a_prior_for_the_level_leaves_the_plain_walk():
    walk = problem_of(
        registry(), priors={"baseline_level": bc.Prior("Normal", mu=-4, sigma=3)}
    ).baseline_walk
    assert_allclose(np.diff(walk.path), np.eye(len(walk.step_sd)), atol=1e-12)
