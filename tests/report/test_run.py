"""`bc.run_study`, its findings in words, and the page of an unusual model."""

from dataclasses import replace

import pandas as pd
import pytest

import bayescox as bc
from bayescox.data.syntax import Expression
from bayescox.report import cohort_sections
from bayescox.report.findings import _effect, spell_probability
from bayescox.report.study_checks import STUDIES
from tests.report.pages import Page


def run(folder, source, formula, more="sensitivity = []", **options):
    path = folder / "study.toml"
    start = f"data = '{source}'\nformula = '{formula}'\nseed = 1\nproportional_hazards = false\n"
    path.write_text(start + more)
    return bc.run_study(path, progress=False, **options)


def page_of(result, folder):
    result.write_report(folder / "out.html")
    return Page((folder / "out.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def malaria(tmp_path_factory):
    formula = "Surv(time, status) ~ age + exposure"
    more = "term = 'exposure'\n[sensitivity.confounding]\nrare = true"
    return run(tmp_path_factory.mktemp("malaria"), "malaria_simulated", formula, more)


def test_a_study_gives_what_its_keywords_give_in_python(malaria):
    direct = bc.sensitivity.confounding(malaria.fit, term="exposure", rare=True, progress=False)
    assert list(malaria.sensitivity) == ["confounding"]
    assert malaria.sensitivity["confounding"].coefficient == malaria.coefficient == "exposure"
    pd.testing.assert_frame_equal(malaria.sensitivity["confounding"].table, direct.table)
    assert (malaria.fit.seed, malaria.proportional_hazards, malaria.failures) == (1, None, {})


def test_findings_follow_the_posterior(malaria):
    findings, hr = dict(malaria.findings), malaria.fit.summary().loc["exposure", "hr"]
    assert findings["Main result"].startswith("For exposure = 1 compared with exposure = 0, ")
    assert f"{hr - 1:.0%} higher (hazard ratio {hr:.2f}," in findings["Main result"]
    assert findings["Other covariates"] == "The hazard is higher with higher 'age'."
    assert "is above 1. It can change with an unmeasured confounder" in findings["Sensitivity"]


def test_findings_say_when_only_one_interval_includes_1(malaria):
    table = malaria.comparison.table.assign(cox_lower=[1.001, 0.99])
    split = replace(malaria, comparison=replace(malaria.comparison, table=table))
    assert "For 'exposure', only one of the two" in dict(split.findings)["Classical analysis"]
    assert "only one" not in dict(malaria.findings)["Classical analysis"]


def test_simulated_data_say_so_everywhere(malaria, tmp_path):
    retitled = replace(malaria, study=replace(malaria.study, title="Bed nets"))
    page = page_of(retitled, tmp_path)
    assert "Bed nets (simulated data)" in page.text
    assert "Findings Simulated data." in page.text
    assert page.text.count("The data are simulated.") == len(page.figures) > 0
    assert all("Simulated data." in text for text in (repr(retitled), retitled._repr_html_()))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (
            (0.6, 0.4, 0.9, 0.01),
            "40% lower (hazard ratio 0.60, 95% credible interval 0.40 to 0.90)",
        ),
        ((0.6, 0.4, 0.9, 0.01), "it is lower at all is 99.0%"),
        ((1.3, 0.9, 1.9, 0.9), "30% higher, but the data leave the direction open"),
        ((4.5, 2, 11, 1), "4.5 times as high"),
        ((1.00023, 1.0001, 1.0004, 1), "0.023% higher"),
        ((0.003, 0.0001, 0.1, 0), "99.7% lower"),
    ],
)
def test_an_effect_in_words(row, words):
    assert words in _effect("For x", pd.Series(row, ["hr", "lower", "upper", "prob_above_1"]), 0.95)


def test_no_probability_is_called_certain():
    spelt = [spell_probability(p) for p in (0, 0.004, 0.5, 0.996, 1)]
    assert spelt == ["under 0.1%", "0.4%", "50%", "99.6%", "over 99.9%"]


def test_a_part_that_breaks_says_why_and_the_rest_is_written(malaria, tmp_path, monkeypatch):
    monkeypatch.setattr(cohort_sections, "kaplan_meier", lambda *_, **__: 1 / 0)
    monkeypatch.setattr(bc.plot, "forest", lambda *_: [][0])
    page = page_of(replace(malaria, failures={"proportional_hazards": "Too few."}), tmp_path)
    for words in (
        "This section could not be computed. It stopped with an unexpected ZeroDivisionError",
        "This figure could not be drawn",
        "The Bayesian check could not be made. Too few.",
        "GLOBAL",
        "Posterior HR",
        "E-values",
        "We fitted",
    ):
        assert words in page.text


def test_groups_of_single_patients_are_not_tabulated(malaria, tmp_path):
    data = malaria.data.assign(ward=[f"bed-{row % 40}" for row in range(len(malaria.data))])
    study = replace(malaria.study, groups=Expression.of_column("ward"))
    page = page_of(replace(malaria, data=data, study=study), tmp_path)
    assert page.text.count("ward makes 40 groups") == 2
    assert "bed-" not in page.text + "".join(page.figure_text)


def test_a_check_that_breaks_warns_and_the_others_run(tmp_path, monkeypatch):
    broken = STUDIES["baseline"]._replace(run=lambda fit, term, level, progress: 1 / 0)
    monkeypatch.setitem(STUDIES, "baseline", broken)
    more, data = "sensitivity = ['baseline', 'confounding']", bc.datasets.load("leukemia")[2:]
    with pytest.warns(bc.BayesCoxWarning, match="'baseline' check could not be made"):
        result = run(tmp_path, "absent.csv", "Surv(t, status) ~ Rx", more, data=data)
    assert (list(result.failures), list(result.sensitivity)) == (["baseline"], ["confounding"])
    assert result.fit.n == 40


def test_start_stop_rows_with_a_curve_an_interaction_and_strata(tmp_path):
    formula = "Surv(start, stop, event) ~ ns(age, 2) + year * transplant + strata(surgery)"
    result = run(tmp_path, "heart", formula, "id = 'id'\nsensitivity = []")
    page = page_of(result, tmp_path)
    assert "could not" not in page.text
    for words in (
        "is a curve",
        "No single hazard ratio sums up 'year', 'transplant' and 'year:transplant'",
        "Subjects 103",
        "n 103",
        "at the start of follow-up",
        "in each stratum",
    ):
        assert words in page.text
    within = replace(result, coefficient="year")
    assert "not the whole effect" in dict(within.findings)["Main result"]
    product = dict(replace(result, coefficient="year:transplant").findings)["Main result"]
    assert product.startswith("For 'year:transplant': hazard ratio ")


def test_one_level_and_one_grouping_serve_the_whole_study(tmp_path):
    more = "level = 0.8\ngroups = 'logWBC > 3'\nsensitivity = ['confounding']"
    result = run(tmp_path, "leukemia", "Surv(t, status) ~ Rx", more)
    page, lower = page_of(result, tmp_path), result.fit.summary(0.8).loc["Rx", "lower"]
    assert result.comparison.level == result.sensitivity["confounding"].level == 0.8
    assert f"80% credible interval {lower:.2f} to" in page.text
    assert page.text.count("logWBC > 3=True") == 2
    assert "95%" not in page.text + " ".join(page.figure_text)


@pytest.mark.parametrize(
    "key", ["term = 'rx2'", "groups = 'rx2 > 0'", "sensitivity.priors.term = 'rx2'"]
)
def test_a_misspelt_name_is_refused_before_the_fit(tmp_path, monkeypatch, key):
    monkeypatch.setattr("bayescox.report.run.fit", lambda *_, **__: pytest.fail("It fitted."))
    with pytest.raises(bc.BayesCoxError, match=r"'rx2'\. Did you mean 'Rx'"):
        run(tmp_path, "leukemia", "Surv(t, status) ~ Rx", key)


def test_refusals(malaria, tmp_path):
    with pytest.raises(bc.OptionError, match=r"takes a \.toml study file"):
        bc.run_study("trial.csv")
    with pytest.raises(bc.BayesCoxError, match="frame"):
        run(tmp_path, "lung", "Surv(time, status == 2) ~ age", data=3)
    with pytest.raises(bc.OptionError, match=r"not an \.html file"):
        malaria.write_report(tmp_path / "study.toml")


def test_under_delayed_entry_the_curves_start_once_enough_have_entered(tmp_path):
    # One of the first two dies at 30.2, which would put the median there.
    ages = [20, 20, *range(50, 90)]
    rows = pd.DataFrame({"entry": ages, "exit": [30.2, 99.5, *(age + 20.5 for age in ages[2:])]})
    rows.assign(died=1).to_csv(tmp_path / "ages.csv", index=False)
    result = run(tmp_path, "ages.csv", "Surv(entry, exit, died) ~ 1")
    text = page_of(result, tmp_path).text
    assert "for those who survive 31. " in text
    later = bc.kaplan_meier("Surv(entry, exit, exit > 0) ~ 1", rows[1:])
    assert f"all 41 {later.medians['median'].item():g} (" in text
    assert "Median follow-up" in text
    assert "left truncation" in text
    chosen = run(
        tmp_path, "ages.csv", "Surv(entry, exit, died) ~ 1", "sensitivity = []\ngiven = 80"
    )
    assert "for those who survive 80. " in page_of(chosen, tmp_path).text
    (rows + 2000).assign(died=1).to_csv(tmp_path / "years.csv", index=False)
    years = run(tmp_path, "years.csv", "Surv(entry, exit, died) ~ 1")
    assert "for those who survive 2031. " in page_of(years, tmp_path).text


def test_a_calculated_status_does_not_take_text_for_missing_as_censored(tmp_path):
    rows = pd.DataFrame({"time": [1, 2, 3], "vital": ["dead", "n/a", "alive"]})
    more = "[columns]\ndied = 'vital == \"dead\"'"
    with pytest.raises(bc.DataError, match="'vital' has the text 'n/a' in row 1"):
        run(tmp_path, "lung", "Surv(time, died) ~ 1", more, data=rows)
