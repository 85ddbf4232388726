"""Hazard ratios between profiles and profile-likelihood intervals, against equivalent fits."""

import numpy as np
import pytest

import bayescox as bc
from bayescox.classical.cox import fit_cox
from bayescox.data.design import build_design

VETERAN = bc.datasets.load("veteran")
NO_SMALLCELL_EVENTS = VETERAN.assign(status=VETERAN.status * (VETERAN.celltype != "smallcell"))


def veteran(terms, data=VETERAN, **options):
    return fit_cox(build_design(f"Surv(time, status) ~ {terms}", data), **options)


def assert_close(actual, expected, rtol=1e-7):
    np.testing.assert_allclose(np.ravel(actual), np.ravel(expected), rtol=rtol)


@pytest.mark.parametrize("terms", ["karno", "scale(karno)", "I(karno / 3 - 7)"])
def test_an_increase_equals_a_change_of_unit(terms):
    fit, others = veteran(f"{terms} + celltype + log(age)"), "celltype + log(age)"
    table = fit.hazard_ratio(per={"karno": 10}, level=0.9)
    assert table.index.tolist() == ["karno +10"]
    assert_close(table, veteran(f"I(karno / 10) + {others}").summary(0.9).iloc[0])
    assert_close(table, fit.hazard_ratio({"karno": 70}, {"karno": 60}, level=0.9))
    assert_close(fit.hazard_ratio(per={"karno": -10})["coef"], -table["coef"])


@pytest.mark.parametrize("group", ["factor(trt)", "strata(trt)"])
def test_subgroups_of_an_interaction_equal_a_nested_model(group):
    table = veteran(f"karno * {group} + age").hazard_ratio(per={"karno": 1}, at={"trt": [1, 2]})
    assert table.index.tolist() == ["karno +1, trt=1", "karno +1, trt=2"]
    nested = veteran(f"I(karno * (trt == 1)) + I(karno * (trt == 2)) + {group} + age")
    assert_close(table, nested.summary().iloc[:2])


def test_two_levels_equal_a_change_of_reference():
    fit = veteran("celltype + karno + strata(trt)")
    table = fit.hazard_ratio({"celltype": ["squamous", "adeno"]}, {"celltype": "large"})
    assert table.index[0] == "celltype=squamous vs large"
    other = veteran("factor(celltype, ref='large') + karno + strata(trt)").summary()
    assert_close(table, other.loc[["celltype[squamous]", "celltype[adeno]"]])


def test_whole_rows_splines_and_offsets_follow_the_linear_predictor():
    fit = veteran("ns(karno, df=3) + celltype + offset(age / 100)")
    score = fit.linear_predictor()
    assert_close(
        fit.hazard_ratio(VETERAN.iloc[[50, 90]], VETERAN.iloc[3])["coef"],
        score[[50, 90]] - score[3],
    )
    assert_close(
        fit.hazard_ratio(per={"karno": 10}, at={"karno": [30, 70]}),
        fit.hazard_ratio({"karno": [40, 80]}, {"karno": [30, 70]}),
    )


def test_infinite_coefficients_may_cancel():
    fit = veteran("factor(celltype, ref='smallcell') + karno", NO_SMALLCELL_EVENTS)
    table = fit.hazard_ratio({"celltype": ["large", "smallcell"]}, {"celltype": "adeno"})
    others = veteran(
        "factor(celltype, ref='adeno') + karno", VETERAN[VETERAN.celltype != "smallcell"]
    )
    assert_close(table.iloc[0, :5], others.summary().loc["celltype[large]"][:5], rtol=1e-4)
    assert table.iloc[1][["hr", "lower", "upper"]].tolist() == [0, 0, np.inf]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"per": {"karno": 10}}, "'karno:trt', the effect of 'karno' depends on 'trt'"),
        ({"per": {"age": 10}}, "not a straight line.*at={'age': 62}"),
        ({"per": {"trt": 1}}, "not use 'trt' as a plain number"),
        ({"per": {"karno": "ten"}}, "must be a finite number"),
        ({"per": "karno"}, "one column and its increase"),
        ({"per": {"Karno": 1}}, "Did you mean 'karno'"),
        ({}, "Give two profiles"),
        ({"profile": {"age": 70}}, "Give two profiles"),
        ({"profile": 70, "reference": 60}, "must map columns to values"),
        ({"profile": {}, "reference": {}}, "no value for any column"),
        ({"profile": {"age": 70, "trt": 1}, "reference": {"age": 60}}, "Only one.*'trt'"),
        ({"profile": {"age": 70}, "reference": {"age": 60}, "at": {"age": 1}}, "Give it once"),
        ({"profile": {"age": [1, 2]}, "reference": {"age": [1, 2, 3]}}, "lengths 2 and 3"),
        ({"profile": {"age": np.nan}, "reference": {"age": 60}}, "'age' is missing"),
        ({"profile": {"prior": 10}, "reference": {"prior": 0}}, r"differ in strata\(prior\)"),
        ({"profile": {"trt": 3}, "reference": {"trt": 1}, "at": {"karno": 1}}, "knows only"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(bc.BayesCoxError, match=message):
        veteran("karno * factor(trt) + log(age) + strata(prior)").hazard_ratio(**arguments)


@pytest.mark.parametrize("ties", ["efron", "exact", "marginal"])
@pytest.mark.parametrize("reference", ["smallcell", "adeno"])
@pytest.mark.parametrize("data", [VETERAN, NO_SMALLCELL_EVENTS], ids=["finite", "infinite"])
def test_each_finite_end_of_a_profile_interval_is_just_rejected(ties, reference, data):
    fit = veteran(f"factor(celltype, ref='{reference}') + karno", data, ties=ties)
    table = fit.profile_intervals(level=0.9)
    assert (table["lower"] == 0).tolist() == (fit.coef == -np.inf).tolist()
    assert (table["upper"] == np.inf).tolist() == (fit.coef == np.inf).tolist()
    coded = data.assign(**dict(zip("abcd", fit.design.x.T, strict=True)))
    for name, ends in zip("abcd", table[["lower", "upper"]].to_numpy(), strict=True):
        others = " + ".join(other for other in "abcd" if other != name)
        for end in ends[(ends > 0) & (ends < np.inf)]:
            held = veteran(f"{others} + offset({np.log(end):.17g} * {name})", coded, ties=ties)
            assert_close(2 * (fit.loglik - held.loglik), 2.705543454095, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:The Cox estimate is infinite")
@pytest.mark.parametrize("rows", [40, 300, 3000])
@pytest.mark.parametrize("first", [1, 2, 3])
def test_a_group_that_dies_first_has_an_infinite_ratio(rows, first):
    data = bc.simulate(rows, {"age": 0.3}, seed=rows + first)
    data["doomed"] = (data["time"].rank() <= first) * 1
    fit = bc.coxph("Surv(time, event) ~ age + doomed", data)
    table = fit.hazard_ratio({"doomed": [1, 0]}, {"doomed": [0, 1]})
    assert table["hr"].tolist() == [np.inf, 0]
    assert (fit.linear_predictor()[data["doomed"] == 1] == np.inf).all()


@pytest.mark.filterwarnings("ignore:The Cox estimate is infinite")
def test_opposite_infinities_have_a_winner_only_if_they_run_off_together():
    data = bc.simulate(60, {"x": 0.3}, seed=1).assign(arm=["a", "b", "c"] * 20)
    unrelated = bc.coxph("Surv(time, arm == 'a') ~ factor(arm)", data)
    assert unrelated.hazard_ratio({"arm": "b"}, {"arm": "c"})["hr"].isna().all()

    # Only rows with u > x are spared, so u's effect falls and x's rises without limit, in step.
    data["u"] = data["x"] + (data["arm"] == "b")
    together = bc.coxph("Surv(time, u == x) ~ u + x", data)
    table = together.hazard_ratio({"u": [2, 1], "x": [1, 2]}, {"u": 0, "x": 0})
    assert table["hr"].tolist() == [0, np.inf]
