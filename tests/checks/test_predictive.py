from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescox as bc
from bayescox.checks import replication
from bayescox.checks.replication import Replicator
from bayescox.datasets import Weibull
from tests.bayes.shared_fits import (
    VETERAN,
    elaborate_fit,
    expanded,
    quick_fit,
    same_draws,
    split_rows,
    veteran_fit,
)


def cohort(effect=0.7, **options):
    options = {"censoring_hazard": 0.4, "follow_up": 1.5, "baseline": Weibull(1.4)} | options
    return bc.simulate(1500, {"g": effect, "x": 0.6}, binary=["g"], seed=1, **options)


def switching(n=1500):
    """Each subject's hazard rises fivefold at a random time, if it is still followed."""
    rng = np.random.default_rng(1)
    switch, before, after = rng.exponential([[1], [2], [0.4]], (3, n))
    time = np.where(before < switch, before, switch + after)
    rows = pd.DataFrame({"id": range(n), "time": np.minimum(time, 2), "event": time < 2})
    moved = switch < rows["time"]
    first = rows.assign(start=0.0, time=np.minimum(rows["time"], switch), g=0)
    first["event"] &= ~moved
    return pd.concat([first, rows.assign(start=switch, g=1)[moved]])


def fading(t):
    return 1.5 - 2.5 * t


RIGHT, LATE = "Surv(time, event) ~ ", "Surv(entry, time, event) ~ "
STRATA = {"a": Weibull(0.7), "b": Weibull(2)}
TRUE_MODELS = {
    "plain": lambda: quick_fit(RIGHT + "g + x", cohort()),
    "strata": lambda: quick_fit(LATE + "g + x + strata(stratum)", cohort(baseline=STRATA, entry=1)),
    "varying": lambda: quick_fit(RIGHT + "tv(g) + offset(0.6 * x)", cohort(fading)),
    "rounded": lambda: quick_fit(LATE + "g + x", cohort(unit=0.2, entry=0.6)),
    "switching": lambda: quick_fit("Surv(start, time, event) ~ g", switching(), id="id"),
    "switching without id": lambda: quick_fit("Surv(start, time, event) ~ g", switching()),
}


@pytest.mark.parametrize("name", TRUE_MODELS)
def test_a_true_model_passes(name):
    check = bc.predictive_check(TRUE_MODELS[name](), "g", level=0.99, replicates=1000)
    assert check.passed
    assert check.keeps_risk_sets == name.startswith("switching")
    # A smooth effect of the group itself can follow all its counts, and leave none to test.
    assert "as the model expects" in check.reading or name == "varying"


def test_a_model_with_a_curve_for_each_group_leaves_no_counts_to_test():
    fit = quick_fit(RIGHT + "tv(g, breaks=[0.5])", cohort(), intervals=[0.5])
    assert bc.predictive_check(fit, "g", periods=[0.5]).test["df"].item() == 0


@pytest.mark.parametrize("options", [{}, {"unit": 0.2}])
def test_a_fading_effect_held_constant_is_caught(options):
    check = bc.predictive_check(quick_fit(RIGHT + "g + x", cohort(fading, **options)), "g")
    assert check.test["p"].item() < 1e-6
    assert "leaves the band for 'g=0' and 'g=1'" in check.reading
    ratio = check.table.loc[check.table["group"] == "g=1", "ratio"]
    assert ratio.iloc[0] > 1 > ratio.iloc[-1]


def test_the_steps_of_the_baseline_count_only_if_the_user_chose_them():
    data = bc.simulate(8000, {}, baseline=Weibull(0.3), follow_up=1, seed=1)
    default, coarse = (quick_fit(RIGHT + "1", data, intervals=count) for count in (None, 3))
    assert bc.predictive_check(default, replicates=100).passed
    assert not bc.predictive_check(coarse, replicates=100).passed


def test_many_groups_share_one_error_rate():
    data = cohort().assign(site=np.arange(1500) % 30)
    fit = TRUE_MODELS["plain"]()
    p = bc.predictive_check(fit, "factor(site)", data=data, replicates=100).gaps["p"]
    # The p-values of separate curves would be uniform, with a median of a half.
    assert p.median() > 0.9


def test_a_lookup_finds_what_bisection_does():
    values = np.sort(np.random.default_rng(1).exponential(size=50).round(1)) ** 3
    wanted = np.r_[-1, values, values + 1e-9, 1e9]
    found = [replication._find(replication.Lookup.of(values), value) for value in wanted]
    np.testing.assert_array_equal(found, np.searchsorted(values, wanted))


def test_the_default_groups_catch_a_wrong_shape():
    data = cohort(0)
    data["time"] *= np.exp(-0.4 * data["x"] ** 2)
    check = bc.predictive_check(quick_fit(RIGHT + "x", data), replicates=100)
    assert list(check.gaps.index) == ["all", "low risk", "mid risk", "high risk"]
    assert not check.passed


def test_the_observed_curves_are_kaplan_meier_s():
    fit = elaborate_fit()
    curves = bc.predictive_check(fit, "trt", replicates=100).curves.groupby("group")
    for group, terms in (("all", "1"), ("trt=1", "trt"), ("trt=2", "trt")):
        curve = curves.get_group(group)
        km = bc.kaplan_meier(
            f"Surv(entry, time, status) ~ {terms}", fit.design.frame, weights="copies"
        )
        expected = km.survival(curve["time"], extrapolate=True).query("group == @group")
        np.testing.assert_allclose(curve["observed"], expected["survival"], atol=1e-12)


def test_expected_events_are_those_of_the_expanded_table():
    fit = elaborate_fit()
    design = fit.design
    table = bc.predictive_check(fit, "prior", periods=[600], replicates=100).table
    for row in table.itertuples():
        member = (row.group == "all") | (row.group == "prior=" + design.frame["prior"].astype(str))
        weights = design.weights * member.to_numpy()
        assert row.observed == weights @ (
            design.event & (row.start < design.stop) & (design.stop <= row.stop)
        )
        # The next event after 600 has several copies, so the time since the last one is its own.
        edge = {600: design.stop[design.event & (design.stop < 600)].max()}
        draws = expanded(fit, edge.get(row.start, row.start), edge.get(row.stop, row.stop))[1]
        assert row.expected == pytest.approx(draws.mean(axis=0) @ weights)
        assert row.lower <= row.expected <= row.upper


def at_one_draw(fit):
    idata = fit.idata.isel(chain=[0], draw=[0], missing_dims="ignore")
    return replace(fit, idata=idata)


def replicates(fit, times, count=2000):
    everybody = pd.Categorical(["all"] * fit.n)
    rng = np.random.default_rng(1)
    return Replicator(fit, everybody).replicated(np.array(times), count, rng)[:, 0]


def test_without_censoring_replicates_have_the_model_s_mean_and_variance():
    data = VETERAN.assign(status=1, copies=1 + VETERAN.index % 2)
    formula = "Surv(time, status) ~ tv(karno) + age + offset(prior / 20) + strata(trt)"
    fit = at_one_draw(quick_fit(formula, data, weights="copies", draws=50))
    times, copies = [10.0, 100.0, 250.0], data["copies"].to_numpy()
    for time, found in zip(times, replicates(fit, times).T, strict=True):
        hazard = fit.hazards.cumulative(fit.design, np.zeros(fit.n), np.full(fit.n, time))
        survival = np.exp(-hazard[0])
        sd = np.sqrt(copies @ (survival * (1 - survival))) / copies.sum()
        assert abs(found.mean() - copies @ survival / copies.sum()) < 4.5 * sd / np.sqrt(2000)
        assert found.std() == pytest.approx(sd, rel=4.5 / np.sqrt(4000))


def test_an_event_is_given_a_later_censoring_time_from_the_reverse_curve():
    data = pd.DataFrame({"time": [1, 2, 2, 3, 4, 5], "event": [0, 1, 0, 1, 0, 1]})
    fit = quick_fit(RIGHT + "1", data, draws=50)
    replicator = Replicator(fit, pd.Categorical(["all"] * 6))
    curve = replication._reverse_kaplan_meier(fit.design, replicator.paths, replicator.bins, 1)
    assert list(curve.time) == [1, 2, 4]
    place = np.argsort(replicator.paths.row)
    assert list(curve.first[place]) == [-1, 1, -1, 2, -1, 3]
    np.testing.assert_allclose(np.exp(-curve.cumulative), np.cumprod([5 / 6, 3 / 4, 1 / 2]))
    np.testing.assert_allclose(np.exp(-curve.passed[place[[1, 3]]]), [5 / 6, 5 / 8])


def test_replicates_are_as_heavily_censored_as_the_data():
    data = bc.simulate(2000, {}, censoring_hazard=2, seed=1)
    km = bc.kaplan_meier(RIGHT + "1", data).table
    row = km[km["time"] < 0.6].iloc[-1]
    found = replicates(at_one_draw(quick_fit(RIGHT + "1", data, draws=50)), [row["time"]], 500)
    # Greenwood's error is 1.5 times what it would be with no censoring.
    assert found.std() == pytest.approx(row["se"], rel=4.5 / np.sqrt(1000))


def test_splitting_rows_changes_nothing():
    whole = veteran_fit("karno + trt")
    split = same_draws(
        whole, "Surv(start, time, status) ~ karno + trt", split_rows(VETERAN), id="id"
    )
    one, other = (bc.predictive_check(fit, "trt") for fit in (whole, split))
    pd.testing.assert_frame_equal(one.table, other.table)
    pd.testing.assert_frame_equal(one.curves, other.curves)


def test_wider_bins_move_both_sides_alike(monkeypatch):
    fit = TRUE_MODELS["plain"]()
    monkeypatch.setattr(replication, "MAX_BINS", 12)
    assert bc.predictive_check(fit, "g", level=0.99, replicates=300).passed


def test_a_break_between_recorded_times_keeps_events_with_their_time_at_risk():
    fit = TRUE_MODELS["rounded"]()
    on, between = (bc.predictive_check(fit, periods=[t], replicates=100).table for t in (0.6, 0.7))
    np.testing.assert_allclose(on[["observed", "expected"]], between[["observed", "expected"]])


def test_seeds_and_printing():
    fit = veteran_fit("karno + trt")
    one, same, other = (bc.predictive_check(fit, replicates=100, seed=s) for s in (None, 1, 2))
    np.testing.assert_array_equal(one.replicated, same.replicated)
    assert not np.array_equal(one.replicated, other.replicated)
    np.testing.assert_allclose(np.median(one.replicated, axis=1), one.curves["predicted"])
    assert "high risk" in repr(one)
    assert "<table" in one._repr_html_()


def test_groups_from_expressions_and_from_columns_outside_the_model():
    lung = bc.datasets.load("lung")
    with pytest.warns(bc.BayesCoxWarning, match="dropped"):
        fit = quick_fit("Surv(time, status == 2) ~ ph.ecog", lung)
    check = bc.predictive_check(fit, ["wt.loss", "age > 60"], data=lung, periods=1, replicates=100)
    observed = check.table.set_index("group")["observed"]
    assert len(observed) == 1 + 4 * 2
    missing = lung.dropna(subset="ph.ecog").query("`wt.loss`.isna() and status == 2")
    assert observed.filter(like="missing").sum() == len(missing)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "age"}, "Pass the table that it was fitted to as data="),
        ({"by": "agge", "data": VETERAN}, "Did you mean 'age'"),
        ({"by": "age", "data": VETERAN[1:]}, "the table that was fitted"),
        ({"by": "age", "data": VETERAN[::-1].reset_index()}, "in the same order"),
        ({"by": "status"}, "part of the outcome"),
        ({"by": "factor(age)", "data": VETERAN}, "limit is 30"),
        ({"by": 3}, "by must name a column"),
        ({"periods": 0}, "periods must be"),
        ({"periods": [20, 10]}, "rising order"),
        ({"replicates": 5}, "replicates must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(bc.BayesCoxError, match=message):
        bc.predictive_check(veteran_fit("trt"), **options)
