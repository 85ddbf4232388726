"""The command, from its arguments to the page that it writes."""

import contextlib
import io
import subprocess
import sys
from dataclasses import dataclass

import pandas as pd
import pytest

import bayescox as bc
from bayescox.display import format_ratio
from bayescox.report import run as running
from bayescox.report.cli import main
from tests.report.pages import MODELS, Page

LUNG = MODELS / "lung.toml"
FORMULA = "Surv(time, status == 2) ~ age"
MARKUP = "<script>alert(1)</script>"


@dataclass
class Run:
    status: int
    out: str
    err: str
    page: Page | None


def report(*arguments, output):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(["report", *map(str, arguments), "-o", str(output)])
    page = Page(output.read_text(encoding="utf-8")) if status == 0 else None
    return Run(status, out.getvalue(), err.getvalue(), page)


@pytest.fixture(scope="module")
def lung(tmp_path_factory):
    return report(LUNG, output=tmp_path_factory.mktemp("lung") / "lung.html")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A European file with markup in its names and labels, and a group with no events."""
    folder = tmp_path_factory.mktemp("awkward")
    data = bc.datasets.load("veteran").assign(patient=lambda d: "patient-" + d.index.astype(str))
    data["<b>group</b>"] = data["status"].map({0: MARKUP, 1: "$1 & $2"})
    data["karno"] /= 4
    (folder / "data").mkdir()
    data.to_csv(folder / "data" / "trial.csv", sep=";", decimal=",", index=False)
    (folder / "study.toml").write_text(
        f"""
        title = "{MARKUP}"
        description = "{MARKUP}"
        time_unit = "<i>days</i>"
        groups = "`<b>group</b>`"
        data = "data/trial.csv"
        formula = "Surv(time, status) ~ karno + `<b>group</b>`"
        seed = 5
        priors.karno = {{ distribution = "Normal", mu = 0, sigma = 0.2 }}
        proportional_hazards = false
        sensitivity.influence = {{ most = 3 }}
        sensitivity.censoring = {{ factors = "high" }}
        sensitivity.scenarios.scenarios."<i>nobody</i>" = {{ subset = "age > 200" }}
        """
    )
    options = ["--id", "patient", "--ties", "breslow", "--seed", 7, "--draws", 50]
    return report(folder / "study.toml", *options, output=folder / "out.html")


def test_it_prints_and_writes_what_python_gives(lung):
    with pytest.warns(bc.BayesCoxWarning):
        fit = bc.fit(f"{FORMULA} + factor(sex) + ph.ecog", bc.datasets.load("lung"), seed=1)
    assert lung.out.startswith(repr(bc.compare_with_cox(fit)))
    for table in (fit.summary(), fit.cox.summary()):
        for row in table[["hr", "lower", "upper"]].to_numpy():
            assert format_ratio(*row) in lung.page.text
            assert format_ratio(*row) in lung.page.figure_text


def test_the_page_has_the_tests_priors_and_health(lung):
    # The tests are R's: cox.zph(coxph(Surv(time, status) ~ age + sex + ph.ecog, lung)).
    for words in (
        "Survival in advanced lung cancer",
        "sex[1] reference",
        "sex 2.305 1 0.129",
        "GLOBAL 4.464 3 0.216",
        "For sex[2] compared with sex[1]",
        "some evidence that the hazard ratio changes over time for 'age'",
        "Median follow-up 588 days",
        "sex=2 53 426 (348 to 550)",
        "Efron's method",
        "from seed 1",
        "Ends of the intervals 0, ",
        "bayescox 0.",
        "sex[2] Normal(mu=0, sigma=2.5), default",
        "Every check passed",
        "Divergences 0",
    ):
        assert words in lung.page.text


def test_findings_come_first_and_every_part_is_there(lung):
    assert lung.page.headings == [
        "Findings",
        "The cohort",
        "Kaplan-Meier curves",
        "Bayesian beside classical",
        "Proportional hazards",
        "Sensitivity",
        "Sampler health",
        "Methods",
    ]
    assert "could not" not in lung.page.text
    assert len(lung.page.figures) == 3 + 5
    assert "without row" not in lung.page.text + "".join(lung.page.figure_text)
    assert "simulated" not in lung.page.text


def test_a_warning_is_a_plain_line_and_is_on_the_page(lung):
    warning = "Of 228 rows, dropped 1 with missing values (ph.ecog: 1), losing 1 event."
    assert lung.err == f"Warning: {warning}\n"
    assert warning in lung.page.text


def test_the_page_loads_nothing(lung):
    links = [a[name] for _, a in lung.page.tags for name in ("src", "href") if name in a]
    assert {link[:5] for link in links} == {"data:", "#sect"}
    assert not any(text in lung.page.html for text in ("http:", "https:", "url(", "@import"))


def test_users_text_is_escaped_and_no_patient_or_folder_is_named(awkward, tmp_path_factory):
    assert not {"script", "b", "i"} & {tag for tag, _ in awkward.page.tags}
    assert f"<b>group</b>[{MARKUP}]" in awkward.page.text
    assert {MARKUP, "$1 & $2"} <= set(awkward.page.figure_text)
    assert "With each of 3 left out" in awkward.page.text
    assert "patient-" not in awkward.page.html + "".join(awkward.page.figure_text)
    assert tmp_path_factory.getbasetemp().name not in awkward.page.html


def test_options_priors_and_failed_checks_reach_the_page(awkward):
    for words in (
        "Subjects 137",
        "Breslow",
        "Seed 7",
        "karno Normal(mu=0, sigma=0.2) <b>",
        "the Cox estimate is infinite",
        "classical test alone",
        "A term has no Schoenfeld test",
        "Findings Do not rely on these figures yet",
        "This study could not be computed. factors",
        "The scenario '<i>nobody</i>' failed",
        "There is no result for 'censoring'",
        "A check failed",
        "Raise draws",
    ):
        assert words in awkward.page.text
    assert all(line.startswith("Warning: ") for line in awkward.err.splitlines())


def test_a_bundled_set_with_no_covariates(tmp_path):
    run = report("leukemia", "--formula", "Surv(t, status) ~ 1", output=tmp_path / "out.html")
    assert "no covariates to test" in run.page.text
    assert "Length of remission" in run.page.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lung"], "needs a formula"),
        (["lung", "--formula", "Surv(time, status) ~ age"], "status == 2"),
        (["lung", "--formula", FORMULA, "--weights", "w"], "no column 'w'"),
        (["lung", "--formula", FORMULA, "--ties", "effron"], "Did you mean 'efron'"),
        (["lung", "--formula", FORMULA, "--data", "veteran"], "not a .toml file"),
        ([LUNG, "--data", "veteran"], "no column 'sex'"),
        (["absent.csv", "--formula", FORMULA], "Cannot open absent.csv"),
        (["absent.toml"], "Cannot open absent.toml"),
        (["trial.rds", "--formula", FORMULA], "an R file"),
        (["lung", "--formula", FORMULA, "--sheet", "A"], "sheet is for reading a file"),
        (["lung", "--formula", FORMULA, "--term", "aeg"], "Did you mean 'age'"),
        ([LUNG, "--sensitivity", "priors,censor"], "Did you mean 'censoring'"),
        ([MODELS / "heart_failure.toml"], "doi.org/10.1371/journal.pone.0181001.s001"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(tmp_path, arguments, message):
    run = report(*arguments, output=tmp_path / "out.html")
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert run.err.startswith("Error: ")
    assert message in run.err
    assert not list(tmp_path.iterdir())


def test_a_sheet_of_a_workbook(tmp_path):
    with pd.ExcelWriter(book := tmp_path / "trial.xlsx") as writer:
        for name in ("veteran", "lung"):
            bc.datasets.load(name).to_excel(writer, sheet_name=name, index=False)
    options = [book, "--formula", FORMULA, "--sensitivity", "none"]
    assert "'veteran' and 'lung'" in report(*options, output=tmp_path / "out.html").err
    page = report(*options, "--sheet", "lung", "--seed", 1, output=tmp_path / "out.html").page
    for words in ("Events 165", "No sensitivity study", "For each extra unit of age"):
        assert words in page.text
    assert (
        "age group=up to 58 age group=over 58, to 67 age group=over 67 n 228 75 76 77" in page.text
    )


def test_a_faulty_row_has_its_number_in_the_file(tmp_path):
    (tmp_path / "a.csv").write_text("My trial\ntime,status,age\n5,2,60\n\n-1,2,70\n3,1,50\n")
    run = report(tmp_path / "a.csv", "--formula", FORMULA, output=tmp_path / "out.html")
    assert "'time' is negative in row 5" in run.err


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (".", "is a folder"),
        ("absent/out.html", "there is no folder"),
        ("x" * 300 + ".html", "Cannot write"),
        ("study.toml", "is an input"),
        ("table.html", "is an input"),
        ("link.html", "is an input"),
        ("notes.txt", "is not an .html file"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_output_is_refused_before_fitting(tmp_path, monkeypatch, output, message):
    files = {
        "study.toml": f"data = 'table.html'\nformula = '{FORMULA}'",
        "table.html": "time,status,age\n1,2,60\n",
        "notes.txt": "mine",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link.html").symlink_to(tmp_path / "table.html")
    monkeypatch.setattr(running, "fit", lambda *_, **__: pytest.fail("It went on to fit."))
    run = report(tmp_path / "study.toml", output=tmp_path / output)
    assert run.status == 1
    assert message in run.err
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_help_imports_nothing_heavy():
    code = "from bayescox.report.cli import main; main(['report', '--help'])"
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True, check=True
    )
    assert "--formula" in run.stdout
    assert "bayescox.errors" in run.stderr
    assert not any(name in run.stderr for name in ("numpy", "pandas", "matplotlib", "jinja2"))
