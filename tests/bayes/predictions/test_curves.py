"""Predictions for individuals, against hazards worked out from the draws by hand."""

import numpy as np
import pandas as pd
import pytest

import bayescox as bc
from bayescox.bayes import hazards, row_blocks
from tests.bayes.predictions import by_hand
from tests.bayes.predictions.by_hand import PEOPLE

TIMES = [1.9, 0.0, 0.25, 1.0, 0.7, 1.0]
PATIENTS = {"trt": [1, 2], "karno": [30, 90], "age": 60}
PATHS = pd.DataFrame(
    [
        ("switches", 1.2, 1.9, 1.0, 1, 60, 0.0, "b"),
        ("stays", 0.5, 1.9, 0.5, 1, 55, 0.3, "a"),
        ("switches", 0.0, 0.8, 0.0, 0, 60, 0.0, "a"),
        ("switches", 0.8, 1.2, 0.0, 1, 60, 0.3, "a"),
    ],
    columns=["who", "from", "to", *PEOPLE],
)
ALONG = {"path": ("from", "to"), "id": "who"}


@pytest.mark.parametrize("given", [None, [0.5, 0.9]])
def test_curves_follow_strata_changing_effects_offsets_and_entry(awkward, given):
    cumulative = awkward.cumulative_hazard(PEOPLE, TIMES, given=given, as_draws=True)
    assert cumulative.dims == ("chain", "draw", "row", "time")
    for (name, person), start in zip(PEOPLE.iterrows(), given or [0, 0], strict=True):
        expected = np.stack([by_hand.cumulative(awkward, person, start, t) for t in TIMES], -1)
        np.testing.assert_allclose(cumulative.sel(row=name), expected, rtol=1e-10)
    survival = awkward.survival(PEOPLE, TIMES, given=given, as_draws=True)
    np.testing.assert_allclose(survival, np.exp(-cumulative))


def test_hazard_is_missing_before_a_stratum_is_observed(awkward):
    with pytest.warns(bc.BayesCoxWarning, match="missing at 0.25.*starts at 0.4"):
        found = awkward.hazard(PEOPLE, [0.25, 1, 1.5], as_draws=True)
    for name, person in PEOPLE.iterrows():
        expected = by_hand.hazard(awkward, person, [0.25, 1, 1.5])
        np.testing.assert_allclose(found.sel(row=name), np.where(expected, expected, np.nan))


def test_a_path_adds_up_its_rows(awkward):
    times = [0.6, 0.8, 1.1, 1.9]
    cumulative = awkward.cumulative_hazard(PATHS, times, as_draws=True, **ALONG)
    hazard = awkward.hazard(PATHS, times, as_draws=True, **ALONG)
    assert list(cumulative.row) == ["switches", "stays"]
    for who, rows in PATHS.groupby("who"):
        for t in times:
            parts = [
                by_hand.cumulative(awkward, row, row["from"], min(row["to"], t))
                for _, row in rows.iterrows()
            ]
            np.testing.assert_allclose(cumulative.sel(row=who, time=t), sum(parts), rtol=1e-10)
            now = rows[(rows["from"] < t) & (t <= rows["to"])].iloc[0]
            np.testing.assert_allclose(
                hazard.sel(row=who, time=[t]), by_hand.hazard(awkward, now, [t])
            )


def area(fit, newdata, start, stop, **options):
    """Gauss-Legendre quadrature of survival, between the times at which it has a corner."""
    edges = np.unique(np.clip([*fit.cuts, 0, 0.4, 0.5, 0.8, 1.2, stop], start, stop))
    nodes, weights = np.polynomial.legendre.leggauss(10)
    half = np.diff(edges)[:, None] / 2
    times = (edges[:-1, None] + half * (1 + nodes)).ravel()
    return fit.survival(newdata, times, as_draws=True, **options).values @ (half * weights).ravel()


@pytest.mark.parametrize(
    ("newdata", "start", "options"),
    [
        (PEOPLE, 0, {}),
        (PEOPLE, 0.65, {"given": 0.65}),
        (PATHS.drop(index=1), 0, ALONG),
        (PATHS, 0.9, ALONG | {"given": 0.9}),
    ],
)
def test_restricted_mean_equals_numerical_integration(awkward, newdata, start, options):
    found = awkward.restricted_mean(newdata, [1.8, 1.0], as_draws=True, **options)
    for stop in (1.8, 1.0):
        expected = area(awkward, newdata, start, stop, **options)
        np.testing.assert_allclose(found.sel(time=stop), expected, rtol=1e-11)


def test_restricted_mean_of_steep_curves(plain):
    found = plain.restricted_mean(PATIENTS, 900, as_draws=True).sel(time=900)
    np.testing.assert_allclose(found, area(plain, PATIENTS, 0, 900), rtol=1e-11)


@pytest.mark.parametrize(("newdata", "options"), [(PEOPLE, {}), (PATHS, ALONG)])
def test_survival_at_a_quantile_is_that_share(awkward, newdata, options):
    options = options | {"as_draws": True, "extrapolate": True}
    times = awkward.quantile_time(newdata, [0.1, 0.6, 0.99], **options)
    left = awkward.remaining_time(newdata, 0.9, quantile=0.3, **options)
    np.testing.assert_array_equal(
        awkward.median_time(newdata, **options),
        awkward.quantile_time(newdata, 0.5, **options)[..., 0],
    )
    for draw, row in [(0, 0), (7, 1), (300, 0), (301, 1)]:
        survival = awkward.survival(newdata, times[1, draw, row], **options)
        np.testing.assert_allclose(survival[1, draw, row], [0.9, 0.4, 0.01])
        further = awkward.survival(newdata, 0.9 + left[1, draw, row].item(), given=0.9, **options)
        np.testing.assert_allclose(further[1, draw, row], 0.7)


def test_a_median_that_is_not_reached_says_so(awkward):
    # Offsets that put the median well before, at, and well after the end of follow-up.
    borderline = np.log(np.log(2) / np.median(by_hand.cumulative(awkward, PEOPLE.iloc[1], 0, 2)))
    people = PEOPLE.iloc[[1, 1, 1]].assign(known=borderline + np.array([3, 0, -3]))
    table = awkward.median_time(people)
    assert list(table)[:4] == ["median", "lower", "upper", "prob_reached"]
    pd.testing.assert_frame_equal(table.iloc[:, 4:], people, check_like=True, check_dtype=False)
    reached = (awkward.survival(people, 2, as_draws=True) <= 0.5).mean(["chain", "draw"])
    np.testing.assert_allclose(table["prob_reached"], reached[:, 0])
    assert table["prob_reached"].tolist() == [1, 0.5, 0]
    assert table[["lower", "upper"]].isna().sum(axis=1).tolist() == [0, 1, 2]
    assert np.isinf(awkward.median_time(people, as_draws=True)[..., 2]).all()


@pytest.mark.parametrize("name", ["survival", "hazard", "cumulative_hazard", "restricted_mean"])
def test_a_table_summarises_the_draws_whatever_the_block(awkward, name, monkeypatch):
    draws = getattr(awkward, name)(PATHS, [1.5, 0.6], as_draws=True, **ALONG)
    monkeypatch.setattr(row_blocks, "BLOCK_VALUES", 1)
    table = getattr(awkward, name)(PATHS, [1.5, 0.6], level=0.8, **ALONG)
    assert list(table) == ["row", "time", name, "lower", "upper"]
    assert table["row"].tolist() == ["switches", "switches", "stays", "stays"]
    assert table["time"].tolist() == [1.5, 0.6, 1.5, 0.6]
    expected = np.quantile(draws, [0.5, 0.1, 0.9], axis=(0, 1)).reshape(3, -1)
    np.testing.assert_allclose(table.iloc[:, 2:].T, expected)


def test_a_table_for_many_rows_uses_evenly_spaced_draws(plain, monkeypatch):
    monkeypatch.setattr(hazards, "MANY_ROWS", 1)
    monkeypatch.setattr(hazards, "_DRAWS_FOR_MANY", 2)
    draws = plain.survival(PATIENTS, 60, as_draws=True)[..., 0].values
    expected = (draws[0, 0] + draws[-1, -1]) / 2
    np.testing.assert_allclose(plain.survival(PATIENTS, 60)["survival"], expected)


def test_predictions_are_near_the_classical_ones(plain, awkward):
    for fit, people, times in [(plain, PATIENTS, [30, 200]), (awkward, PEOPLE.assign(x=0), [1, 2])]:
        ours, theirs = fit.survival(people, times), fit.cox.survival(people, times)
        pd.testing.assert_frame_equal(ours[["row", "time"]], theirs[["row", "time"]])
        assert ours["survival"].between(theirs["lower"], theirs["upper"]).all()
        assert theirs["survival"].between(ours["lower"], ours["upper"]).all()


def test_beyond_follow_up_is_missing_unless_asked_for(awkward):
    with pytest.warns(bc.BayesCoxWarning, match="in stratum 'stratum=b' ends at 2"):
        table = awkward.survival(PEOPLE, [2, 2.5])
    assert table["survival"].isna().tolist() == [False, False, False, True]
    found = awkward.cumulative_hazard(PEOPLE, 5, extrapolate=True, as_draws=True)
    np.testing.assert_allclose(found[..., 1, 0], by_hand.cumulative(awkward, PEOPLE.iloc[1], 0, 5))
    with pytest.warns(bc.BayesCoxWarning, match="Path 'switches'.* ends at 1.9"):
        assert awkward.survival(PATHS, 1.95, **ALONG)["survival"].isna().all()
    with pytest.warns(bc.BayesCoxWarning, match="Path 'switches'.* ends at 2,"):
        table = awkward.survival(PATHS.replace({"to": {1.9: np.inf}}), 2.5, **ALONG)
    assert table["survival"].isna().tolist() == [True, False]


def test_events_at_time_zero_lower_the_curve_but_add_no_time():
    data = bc.datasets.load("veteran")
    data["time"] = data["time"] // 20
    fit = bc.fit("Surv(time, status) ~ 1", data, draws=500, seed=1, progress=False)
    anyone = data.head(1)
    assert fit.survival(anyone, 0)["survival"].item() == pytest.approx(
        1 - data["status"][data["time"] == 0].sum() / len(data), abs=0.03
    )
    assert fit.survival(anyone, 0, given=0)["lower"].item() == 1
    assert fit.quantile_time(anyone, 0.05)["upper"].item() == 0
    found = fit.restricted_mean(anyone, 5, as_draws=True).sel(time=5)
    np.testing.assert_allclose(found, area(fit, anyone, 0, 5), rtol=1e-11)


@pytest.mark.parametrize(
    ("newdata", "options", "message"),
    [
        (PEOPLE.drop(columns="age"), {}, "no column 'age'"),
        (PEOPLE.assign(stratum="c"), {}, "knows only"),
        (PEOPLE, {"given": [1, 1, 1]}, "one for each of the 2 rows"),
        (PEOPLE, {"level": 95}, "level must be"),
        (PEOPLE, {"as_draws": 100}, "as_draws must be"),
        (PEOPLE, {"id": "x"}, "needs path="),
        (PATHS, {"path": True}, "must name two columns"),
        (PATHS, {"path": ("from", "to")}, "gap or an overlap.*give id="),
        (PATHS.drop(index=3), ALONG, "gap or an overlap before row 0"),
        (PATHS.assign(to=1.0), ALONG, "0 <= from < to, which fails in row 0"),
        (PATHS.assign(to="late"), ALONG, "'to' must hold numbers"),
        (PATHS.assign(who=None), ALONG, "'who' is missing"),
        (PEOPLE.iloc[[0] * 130_000], {"as_draws": True}, "Ask for the table"),
    ],
)
def test_refusals(awkward, newdata, options, message):
    with pytest.raises(bc.BayesCoxError, match=message):
        awkward.survival(newdata, 1, **options)


@pytest.mark.parametrize("quantile", [0, 50, "half", [0.2, 0.4]])
def test_a_quantile_must_be_one_share(awkward, quantile):
    with pytest.raises(bc.OptionError, match="above 0 and below 1"):
        awkward.remaining_time(PEOPLE, 1, quantile=quantile)
