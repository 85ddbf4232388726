import csv

import numpy as np
import pandas as pd
import pytest

import bayescox as bc

FORMULA = "Surv(time, status) ~ karno + celltype"
LABELS = ["=1+1", "+ve", "-1", "@home", " =1", "\t1"]


@pytest.fixture(scope="module")
def veteran():
    return bc.datasets.load("veteran")


@pytest.fixture(scope="module")
def fit(veteran):
    return bc.fit(FORMULA, veteran, seed=1, progress=False)


@pytest.fixture
def export(tmp_path):
    def text(result, suffix=".csv", **options):
        bc.export_table(result, tmp_path / f"table{suffix}", **options)
        return (tmp_path / f"table{suffix}").read_text(encoding="utf-8")

    return text


def test_csv_keeps_every_digit(fit, export, tmp_path):
    comparison = bc.compare_with_cox(fit)
    for result, table in ((fit, fit.summary(0.9)), (fit.cox, fit.cox.summary(0.9))):
        export(result, level=0.9)
        back = pd.read_csv(tmp_path / "table.csv", index_col=0)
        pd.testing.assert_frame_equal(back, table, rtol=1e-12, atol=0)
    assert export(comparison) == export(comparison.table)


def test_a_models_table_is_ready_for_a_paper(fit):
    # R gives 0.969 (0.960 to 0.979) for karno.
    table = bc.format_table(bc.compare_with_cox(fit))
    assert list(table) == ["posterior HR (95% interval)", "Cox HR (95% interval)", "cox_p"]
    assert table.loc["karno"].tolist()[1:] == ["0.969 (0.960 to 0.979)", "<0.001"]
    assert table.loc["celltype[squamous]"].tolist() == ["reference", "", ""]
    assert list(bc.format_table(fit, level=0.8)) == ["HR (80% interval)", "prob_above_1"]


def test_other_results(fit, veteran, export):
    curves = bc.kaplan_meier("Surv(time, status) ~ trt", veteran, level=0.9)
    study = bc.sensitivity.confounding(fit, progress=False)
    assert "survival (90% interval)" in bc.format_table(curves)
    assert bc.format_table(curves.medians, level=0.9).shape == (2, 1)
    assert list(bc.format_table(study))[:3] == ["n", "events", "posterior HR (95% interval)"]
    for result in (
        bc.hazard_ratio_table(FORMULA, veteran),
        bc.baseline_table("trt ~ age", veteran),
    ):
        pd.testing.assert_frame_equal(
            bc.format_table(result), result.formatted(), check_dtype=False
        )
    for result in (
        curves,
        study,
        bc.logrank("Surv(time, status) ~ trt", veteran),
        bc.survreg(FORMULA, veteran),
        bc.stepwise(FORMULA, veteran),
        fit.cox.coef,
        fit.summary().iloc[:0],
        veteran.groupby(["trt", "celltype"]).agg({"age": ["min", "max"]}),
    ):
        assert export(result, ".md").startswith("| ")
        assert export(result, formatted=True).startswith('"')


@pytest.mark.parametrize("formatted", [False, True])
def test_in_csv_labels_stay_text_and_numbers_stay_numbers(export, formatted):
    table = pd.DataFrame({"=label": LABELS, "coef": -0.5, "n": -3, "p": np.nan}, LABELS)
    header, *rows = csv.reader(export(table, formatted=formatted).splitlines())
    assert header == ["", "'=label", "coef", "n", "p"]
    for label, row in zip(LABELS, rows, strict=True):
        assert row == [f"'{label}", f"'{label}", "-0.500" if formatted else "-0.5", "-3", ""]


def test_a_negative_estimate_with_its_interval_is_not_a_formula(export):
    table = pd.DataFrame({"difference": [-0.2], "lower": [-0.3], "upper": [np.nan]})
    assert export(table, formatted=True).splitlines()[1] == '"\'-0.200 (-0.300 to NA)"'


def test_a_label_with_separators_is_one_cell_and_excel_is_told_the_encoding(export):
    assert export(pd.DataFrame({"a": ['é;=1,"x"']})) == '\ufeff"a"\n"é;=1,""x"""\n'


@pytest.mark.parametrize("formatted", [False, True])
@pytest.mark.parametrize(
    ("label", "written"),
    [
        ("a|b", r"a\|b"),
        ("a\\|b", r"a\\\|b"),
        ("<b>x</b> &amp;", "&lt;b&gt;x&lt;/b&gt; &amp;amp;"),
        ("![x](y)", r"!\[x\](y)"),
        ("*a* _b_ `c` $d$ e_f", r"\*a\* \_b\_ \`c\` \$d\$ e_f"),
        ("two\nlines", "two lines"),
    ],
)
def test_in_markdown_labels_stay_text(export, label, written, formatted):
    table = pd.DataFrame({label: [label], "n": [-3]}, [label])
    header, _, row = export(table, ".md", formatted=formatted).splitlines()
    assert header.split(" | ")[1] == written
    assert row == f"| {written} | {written} |  -3 |"


def test_refusals(fit, export):
    for arguments, options, message in (
        ((fit, ".xlsx"), {}, r"must end in \.csv or \.md"),
        (([1, 2],), {}, "A list has no one table"),
        ((fit, "/absent/table.csv"), {}, "Cannot write"),
        ((fit,), {"level": 95}, "between 0 and 1"),
        ((bc.compare_with_cox(fit),), {"level": 0.9}, "has 95% intervals"),
    ):
        with pytest.raises(bc.OptionError, match=message):
            export(*arguments, **options)


def test_a_table_per_step_is_that_of_the_rescaled_covariate():
    veteran, formula = bc.datasets.load("veteran"), "Surv(time, status) ~ karno + celltype"
    for make in (bc.coxph, bc.hazard_ratio_table):
        found = bc.format_table(make(formula, veteran), per={"karno": 10})
        expected = bc.format_table(make(formula, veteran.eval("karno = karno / 10")))
        pd.testing.assert_frame_equal(found, expected.rename({"karno": "karno, per 10"}))
    with pytest.raises(bc.OptionError, match="'karno'"):
        bc.format_table(bc.coxph(formula, veteran), per={"celltype[adeno]": 2})
    with pytest.raises(bc.OptionError, match="a model's table"):
        bc.format_table(veteran, per={"karno": 10})


def test_an_estimate_and_its_limits_have_the_same_decimals():
    table = pd.DataFrame({"days": [190.2], "lower": [78.904], "upper": [301.4]})
    assert bc.format_table(table).iloc[0, 0] == "190 (79 to 301)"
