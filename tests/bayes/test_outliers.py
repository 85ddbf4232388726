"""A code such as 9999 in a row that the Cox fit hardly reads."""

import pytest

import bayescox as bc

ROWS = bc.simulate(400, {"x": 0.5, "z": 0.3}, censoring_hazard=0.3, seed=1)
FORMULA = "Surv(time, event) ~ z + x"
FIRST = ROWS["time"][ROWS["event"] == 1].min()


def with_outlier(x, event):
    rows = ROWS.copy()
    rows.loc["odd"] = {"time": FIRST / 2, "event": event, "x": x, "z": 0}
    return rows


@pytest.mark.parametrize("formula", [FORMULA, "Surv(time, event) ~ z + tv(x)"])
@pytest.mark.parametrize("event", [0, 1])
def test_a_hazard_that_overflows_is_refused_by_column_and_row(formula, event):
    with pytest.raises(bc.DataError, match=r"'x' is extreme in row 'odd'.*missing value"):
        bc.fit(formula, with_outlier(9999, event))


def test_a_vanishing_hazard_is_harmless_in_a_censored_row():
    fit = bc.fit(FORMULA, with_outlier(-9999, 0), seed=1)
    assert bc.compare_with_cox(fit).table["gap"].abs().max() < 0.25


def test_a_gap_from_the_cox_fit_is_put_down_to_the_outlier():
    with pytest.warns(bc.BayesCoxWarning, match="Cox estimate. 'x' is extreme in row 'odd'"):
        fit = bc.fit(FORMULA, with_outlier(99, 0), seed=1)
    assert "because 'x' is extreme in row 'odd'" in bc.compare_with_cox(fit).reading


def test_a_code_in_a_censored_row_that_turns_the_effect_round_is_named():
    lung = bc.datasets.load("lung")
    lung.loc[2, "age"] = 9999
    with pytest.warns(bc.BayesCoxWarning, match="'age' is extreme in row 2"):
        bc.fit("Surv(time, status == 2) ~ age + sex", lung, seed=1)
