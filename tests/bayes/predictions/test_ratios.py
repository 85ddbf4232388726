"""Hazard ratios and concordance from the draws."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest

import bayescox as bc
from bayescox.bayes.predictions import concordance
from tests.bayes.predictions import by_hand
from tests.bayes.predictions.by_hand import PEOPLE
from tests.bayes.shared_fits import quick_fit


def test_one_unit_gives_the_summary(plain):
    found = plain.hazard_ratio(per={"age": 1}, level=0.9)
    np.testing.assert_allclose(found.iloc[0], plain.summary(0.9).loc["age", found.columns])


def test_subgroups_and_thresholds(plain):
    compared = {"profile": {"trt": 2}, "reference": {"trt": 1}, "at": {"karno": [40, 80]}}
    beta = plain.idata["posterior"]["beta"].sel(coefficient=["trt[2]", "trt[2]:karno"]).values
    expected = np.exp(beta @ [[1, 1], [40, 80]])
    draws = plain.hazard_ratio(**compared, as_draws=True)
    np.testing.assert_allclose(draws, expected)
    table = plain.hazard_ratio(**compared, below=0.9, above=1.5, between=(0.9, 1.5))
    assert table.index.equals(plain.cox.hazard_ratio(**compared).index)
    assert list(draws.contrast) == list(table.index)
    np.testing.assert_allclose(table["prob_below"], (expected < 0.9).mean(axis=(0, 1)))
    np.testing.assert_allclose(table["prob_above"], (expected > 1.5).mean(axis=(0, 1)))
    np.testing.assert_allclose(table[["prob_below", "prob_between", "prob_above"]].sum(axis=1), 1)


def test_changing_effects_and_offsets_give_the_ratio_of_hazards(awkward):
    times, people = [0.5, 1, 1.7], PEOPLE.assign(stratum="a")
    reference = people.iloc[1].copy()
    reference["x"] = 2
    draws = awkward.hazard_ratio(people, reference, times=times, as_draws=True)
    for place, (_, person) in enumerate(people.iterrows()):
        ratio = by_hand.hazard(awkward, person, times) / by_hand.hazard(awkward, reference, times)
        np.testing.assert_allclose(draws[:, :, place], ratio)
    table = awkward.hazard_ratio(people, reference, times=times)
    assert table["time"].tolist() == times * 2
    np.testing.assert_allclose(table["coef"], np.log(draws).mean(["chain", "draw"]).values.ravel())


def test_only_a_changing_effect_needs_times(awkward):
    assert len(awkward.hazard_ratio(per={"age": 10})) == 1
    for column in ("x", "treated"):
        with pytest.raises(bc.OptionError, match=f"{column}.*changes with time. Give times="):
            awkward.hazard_ratio(per={column: 1})
    with pytest.warns(bc.BayesCoxWarning, match="ends at 3"):
        table = awkward.hazard_ratio(per={"x": 1}, times=[1, 4], below=1).set_index("time")
    assert table.isna().sum(axis=1).tolist() == [0, 7]
    # The Cox fit shares the design, and still holds the smooth effect constant.
    assert len(awkward.cox.hazard_ratio(per={"x": 1})) == 1


@pytest.mark.parametrize(
    "options", [{"below": -0.2}, {"above": "1"}, {"between": 0.8}, {"between": (1.25, 0.8)}]
)
def test_thresholds_are_hazard_ratios(plain, options):
    with pytest.raises(bc.OptionError, match=r"above 0|rising hazard ratios"):
        plain.hazard_ratio(per={"age": 1}, **options)


def test_concordance_of_one_covariate_is_the_classical_one_of_the_repeated_rows():
    data = bc.datasets.load("veteran").assign(n=lambda rows: 1 + 3 * (rows.index % 2))
    fit = quick_fit("Surv(time, status) ~ karno", data, weights="n", draws=50)
    repeated = bc.coxph("Surv(time, status) ~ karno", data.loc[data.index.repeat(data["n"])])
    np.testing.assert_allclose(astuple(fit.concordance)[:5], astuple(repeated.concordance))


def test_concordance_has_draws_and_an_interval_as_wide_as_its_error(plain):
    found = plain.concordance
    assert found.draws.shape == plain.idata.posterior["baseline_scale"].shape
    error = 4 * found.se / np.sqrt(found.draws.size)
    assert float(found.draws.std()) == pytest.approx(found.se, abs=error)
    estimate, _, lower, upper = found.summary(level=0.5).iloc[0]
    assert lower < estimate < upper
    assert upper - lower == pytest.approx(1.349 * found.se, abs=2 * error)


def test_concordance_is_a_count_of_pairs_in_each_draw(awkward):
    def draws(*kept):
        return replace(awkward, idata=awkward.idata.isel(chain=[3], draw=list(kept)))

    rows = awkward.design.frame
    hazard = [by_hand.hazard(draws(20), row, rows["time"])[0, 0] for _, row in rows.iterrows()]
    entry, time, event, stratum = (
        rows[c].to_numpy() for c in ("entry", "time", "event", "stratum")
    )
    pairs = (entry[:, None] < time) & (time < time[:, None]) & (event == 1)
    pairs &= stratum[:, None] == stratum
    one, other, both = (draws(*kept).concordance for kept in ([20], [40], [20, 40]))
    assert one.estimate == pytest.approx((hazard < np.diag(hazard))[pairs].mean())
    assert both.estimate == pytest.approx((one.estimate + other.estimate) / 2)
    between = ((one.estimate - other.estimate) / 2) ** 2
    assert both.se**2 == pytest.approx((one.se**2 + other.se**2) / 2 + between)


@pytest.mark.parametrize(("effect", "expected"), [(1.0, 3), (0.0, 10)])
def test_large_data_rank_few_draws_only_if_they_agree(effect, expected, monkeypatch):
    fit = quick_fit("Surv(time, event) ~ a", bc.simulate(1_000, {"a": effect}, seed=1), draws=50)
    ranked, rank = [], concordance.concordance_over
    monkeypatch.setattr(concordance, "_RANKED_ROWS", 0)
    monkeypatch.setattr(
        concordance, "concordance_over", lambda *a, **k: ranked.append(1) or rank(*a, **k)
    )
    assert fit.concordance.draws.size == len(fit.hazards)
    assert len(ranked) == expected


def test_random_weights_come_from_the_seed_of_the_fit(plain):
    other = replace(plain, settings=replace(plain.settings, seed=2))
    one, same, different = (fit.adjusted_survival(times=60) for fit in (plain, plain, other))
    pd.testing.assert_frame_equal(one, same, check_exact=True)
    assert not one.equals(different)
