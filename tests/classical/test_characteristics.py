"""`baseline_table`, on paper and against SciPy."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayescox as bc

PAPER = pd.DataFrame({"g": list("aaabbb"), "x": [1, 2, 3, 2, 4, 6], "y": [0, 0, 1, 1, 1, 1]})
LUNG, VETERAN = bc.datasets.load("lung"), bc.datasets.load("veteran")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_on_paper(frame):
    result = bc.baseline_table("g ~ .", frame(PAPER.to_dict("list")))
    assert_allclose(result.table.loc[2, "mean":].tolist(), [4, 2, 4, 3, 5])
    assert_allclose(result.tests[["statistic", "df"]], [[-2 / np.sqrt(5 / 3), 50 / 17], [3, 1]])
    assert result.formatted()["g=a"].tolist() == ["3", "2.00 (1.00)", "2 (66.7%)", "1 (33.3%)"]
    assert result.formatted().loc["y[0]", "g=b"] == "0 (0.0%)"
    assert "below 5 for 'y'" in repr(result)


def test_several_groups_against_scipy():
    tests = bc.baseline_table("celltype ~ karno + factor(prior)", VETERAN).tests
    welch = stats.f_oneway(*(g["karno"] for _, g in VETERAN.groupby("celltype")), equal_var=False)
    pearson = stats.chi2_contingency(pd.crosstab(VETERAN["prior"], VETERAN["celltype"]))
    assert_allclose(tests[["statistic", "p"]], [tuple(welch), pearson[:2]], rtol=1e-9)


def test_missing_values():
    with pytest.warns(bc.BayesCoxWarning, match="meal.cal: 47"):
        complete = bc.baseline_table("sex ~ age + meal.cal", LUNG, complete_cases=True)
    assert complete.sizes["all"] == 181
    result = bc.baseline_table("sex ~ age + meal.cal", LUNG)
    assert result.table.query("group == 'all'")["n"].tolist() == [228, 181]
    assert result.formatted()["missing"].tolist() == ["", "0", "47"]
    samples = (g["meal.cal"].dropna() for _, g in LUNG.groupby("sex"))
    assert result.tests["p"]["meal.cal"] == pytest.approx(
        stats.ttest_ind(*samples, equal_var=False).pvalue
    )


def test_each_subject_counts_once_by_its_first_row():
    heart = bc.datasets.load("heart")[["id", "surgery", "age", "stop"]]
    with pytest.warns(bc.BayesCoxWarning, match="differ in 'stop'"):
        found = bc.baseline_table("surgery ~ .", heart, id="id")
    expected = bc.baseline_table("surgery ~ age + stop", heart.groupby("id").head(1))
    assert found.sizes["all"] == 103
    pd.testing.assert_frame_equal(found.table, expected.table)


def test_no_groups():
    result = bc.baseline_table("~ x + g", PAPER)
    assert result.formatted().columns.tolist() == ["all"]
    assert result.tests.empty


def test_a_test_that_is_not_defined_is_missing():
    data = PAPER.assign(same=0.1, text="k", part=[1, 2, 4, None, None, None])
    result = bc.baseline_table("g ~ same + text + part", data)
    assert result.tests["p"].isna().all()
    assert result.formatted().loc["part", "g=b"] == ""
    assert bc.baseline_table("x > 5 ~ I(2 * y)", PAPER).tests["p"].isna().all()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("age + sex", "one ~"),
        ("Surv(time, status) ~ age", r"not Surv\(\)"),
        ("sex ~ age * ph.ecog", "no interactions"),
        ("sex + status ~ age", "one group"),
        ("sex ~ 1", "plain variables"),
        ("time ~ age", "186 levels"),
        ("sex ~ aeg", "Did you mean 'age'"),
        ("sex ~ typed", "'>80'"),
    ],
)
def test_refusals(formula, message):
    typed = LUNG["age"].astype(str).mask(LUNG["age"] > 80, ">80")
    with pytest.raises(bc.BayesCoxError, match=message):
        bc.baseline_table(formula, LUNG.assign(typed=typed))


def test_a_subjects_first_row_is_the_earliest_in_any_order():
    heart = bc.datasets.load("heart")
    expected = bc.baseline_table("surgery ~ transplant + age", heart[heart["start"] == 0]).table
    found = bc.baseline_table("surgery ~ transplant + age", heart[::-1], id="id", start="start")
    pd.testing.assert_frame_equal(found.table, expected)
    with pytest.warns(bc.BayesCoxWarning, match="differ in 'transplant', .* start="):
        bc.baseline_table("surgery ~ transplant + age", heart[::-1], id="id")
    with pytest.raises(bc.OptionError, match="needs id="):
        bc.baseline_table("surgery ~ age", heart, start="start")
