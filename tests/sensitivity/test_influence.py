from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescox as bc
from bayescox.sensitivity import influence
from bayescox.sensitivity.case_deletion import _FirstOrder
from bayescox.sensitivity.study import Study
from tests.sensitivity.tables import assert_cox_is, assert_same_posterior, rows


@pytest.fixture(scope="module")
def by_subject(fit):
    return influence(fit, progress=False)


def test_every_subject_equals_its_real_deletion_from_the_cox_fit(fit, lung, by_subject):
    formula, table = str(fit.design.formula), by_subject.table.query("scenario != 'base'")
    real = np.array([bc.coxph(formula, lung.drop(row)).coef - fit.cox.coef for row in lung.index])
    found = table["change"].to_numpy().reshape(real.shape)
    assert ((found - real).std(axis=0) < 0.25 * real.std(axis=0)).all()
    np.testing.assert_allclose(table["dfbeta"], fit.cox.residuals("dfbeta").to_numpy().ravel())
    assert list(table["left_out"].unique()) == list(lung.index)


def test_the_largest_reweighted_changes_equal_real_refits(fit, lung, by_subject):
    table = by_subject.table.query("method == 'reweighted' and coefficient == 'sex[2]'")
    for place in table["change"].abs().nlargest(2).index:
        row, name = table.loc[place, ["left_out", "scenario"]]
        real = bc.fit(str(fit.design.formula), lung.drop(row), seed=2, progress=False)
        assert_same_posterior(rows(by_subject, name), real.summary())
        assert rows(by_subject, name)["n_events"].iloc[0] == real.n_events


def test_a_centre_equals_its_real_deletion(fit, lung):
    study = influence(fit, "inst", data=lung, most=5, progress=False)
    methods = study.table.groupby("method")["left_out"].first()
    for method in ("reweighted", "refit"):
        centre = int(methods[method])
        kept = lung[lung["inst"] != centre]
        real = bc.fit(str(fit.design.formula), kept, seed=2, progress=False)
        found = rows(study, f"without inst {centre}")
        assert_same_posterior(found, real.summary())
        assert (found["n"] == len(kept)).all()
    assert_cox_is(found, real.cox)
    assert "Only the 5 of 18" in study.conclusion
    assert "Rows with no 'inst' (1) were always kept" in study.conclusion


def test_only_the_most_influential_of_many_are_left_out(fit, by_subject):
    few = influence(fit, most=12, progress=False).table
    scores = (fit.cox.residuals("dfbeta").abs() / fit.cox.summary()["se"]).max(axis=1)
    assert set(few["left_out"].dropna()) == set(scores.nlargest(12).index)
    same = by_subject.table[by_subject.table["scenario"].isin(few["scenario"])]
    pd.testing.assert_frame_equal(few, same.reset_index(drop=True))


def test_a_subject_goes_with_all_its_rows():
    heart, formula = bc.datasets.load("heart"), "Surv(start, stop, event) ~ transplant + age"
    fit = bc.fit(formula, heart, id="id", intervals=8, seed=1, progress=False)
    study = influence(fit, most=3, progress=False)
    subject = int(study.table["left_out"].iloc[-1])
    real = bc.fit(
        formula, heart[heart["id"] != subject], id="id", intervals=8, seed=2, progress=False
    )
    found = rows(study, f"without id {subject}")
    assert_same_posterior(found, real.summary())
    np.testing.assert_allclose(
        found["dfbeta"], fit.cox.residuals("dfbeta", by_subject=True).loc[subject]
    )
    assert (found["n"] == real.n).all()


def test_a_stratum_can_be_left_out_and_a_duplicated_index_gives_positions():
    veteran, formula = bc.datasets.load("veteran"), "Surv(time, status) ~ karno + strata(prior)"
    veteran.index = veteran.index // 2
    fit = bc.fit(formula, veteran, intervals=6, chains=2, seed=1, progress=False)
    study = influence(fit, "prior", progress=False)
    assert_cox_is(rows(study, "without prior 0"), bc.coxph(formula, veteran.query("prior > 0")))
    study = influence(fit, most=1, progress=False)
    assert study.table["scenario"].iloc[-1].startswith("without position")


def test_the_table_must_be_the_fitted_one(fit, lung):
    with pytest.raises(bc.DataError, match="as data="):
        influence(fit, "inst", progress=False)
    with pytest.raises(bc.DataError, match="has 100 rows, and the fit was given 228"):
        influence(fit, "inst", data=lung.head(100), progress=False)
    with pytest.raises(bc.DataError, match="is not what was fitted"):
        influence(fit, "inst", data=lung.sort_values("age"), progress=False)


def test_on_large_data_only_a_unit_with_leverage_is_refitted():
    data = bc.simulate(1_500, {"a": 0.5}, seed=1).assign(site=0, part=np.nan)
    # One part is alone in informing its stratum's baseline, and the other is an outlier.
    data.loc[:5, ["site", "part"]] = 1
    data.loc[6, ["a", "time", "event", "part"]] = -40, data["time"].min(), 1, 2
    formula = "Surv(time, event) ~ a + strata(site)"
    fit = bc.fit(formula, data, intervals=8, chains=2, seed=1, progress=False)
    study = influence(fit, "part", data=data, progress=False)
    assert study.table["method"].tolist() == ["fit", "dfbeta", "refit"]
    real = bc.coxph(formula, data[6:]).coef - fit.cox.coef
    found = rows(study, "without part 1")
    assert found["change"].item() == pytest.approx(real.item(), abs=0.01 * found["sd"].item())
    # Moved draws could leave a bounded prior's range.
    priors = fit.problem.resolve({"a": bc.Prior("HalfNormal")})
    bounded = replace(fit, problem=replace(fit.problem, priors=priors))
    with Study(bounded, None, 0.95, None, False) as study:
        assert _FirstOrder(study, np.arange(fit.n)).without(0, np.zeros(1)) is None
