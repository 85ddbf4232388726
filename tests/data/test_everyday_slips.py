"""Tables and formulas that look harmless, and could give a wrong answer in silence."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import bayescox as bc
from bayescox.data.columns import as_typed
from bayescox.data.design import build_design

LUNG = bc.datasets.load("lung")[["time", "status", "age", "sex"]]
OUTCOME = "Surv(time, status == 2) ~ "


@pytest.mark.parametrize("words", [["Mean", "SD"], ["Total", "Min", "Max"], ["Total (n=228)"]])
def test_summary_rows_are_no_patients(tmp_path, words):
    footer = "".join(f"{word},300,2,62,1\n" for word in words)
    (tmp_path / "lung.csv").write_text(LUNG.to_csv(index_label="id") + footer)
    with pytest.warns(bc.BayesCoxWarning, match="as totals or notes"):
        assert len(bc.read_table(tmp_path / "lung.csv")) == 228


@pytest.mark.parametrize("name", ["Max", "Min", "SD", "SE"])
def test_a_last_patient_may_be_named_like_a_summary(tmp_path, name):
    (tmp_path / "few.csv").write_text(f"name,time,dead\nAl,3,1\nBo,5,0\n{name},7,1\n")
    assert bc.read_table(tmp_path / "few.csv")["name"].tolist() == ["Al", "Bo", name]


def test_single_precision_gives_back_six_digits_and_changes_nothing_else():
    rng = np.random.default_rng(0)
    digits, exponents = rng.integers(-999_999, 10**6, 5000), rng.integers(0, 12, 5000)
    typed = np.array([float(f"{d}e-{e}") for d, e in zip(digits, exponents, strict=True)])
    np.testing.assert_array_equal(as_typed(pd.Series(typed, dtype="float32")), typed)
    odd = np.float32([0, np.nan, np.inf, 1e-40, 3e38, 16_777_216, *rng.normal(size=1000)])
    np.testing.assert_array_equal(as_typed(pd.Series(odd)).astype(np.float32), odd)


@pytest.mark.parametrize("kind", ["float32", "Float32", "float32[pyarrow]", "stata"])
def test_a_single_precision_number_equals_its_cut_point(tmp_path, kind):
    rows = LUNG.assign(creat=(10 + LUNG["age"] % 5) / 10)
    if kind == "stata":
        rows.astype({"creat": "float32"}).to_stata(tmp_path / "lung.dta")
        assert 1.2 not in pyreadstat.read_dta(tmp_path / "lung.dta")[0]["creat"].values
        stored = bc.read_table(tmp_path / "lung.dta")
    else:
        stored = rows.astype({"creat": kind})
    design = build_design(f"{OUTCOME}I(creat > 1.2)", stored)
    np.testing.assert_array_equal(design.x[:, 0], rows["creat"] > 1.2)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        (". + factor(sex):age", ["age", "sex[2]", "age:sex[2]"]),
        (". - factor(sex)", ["age"]),
        (". + factor(sex):age + strata(sex)", ["age", "age:sex[2]"]),
    ],
)
def test_a_dot_keeps_the_main_effect_of_a_factor(right, expected):
    assert list(build_design(OUTCOME + right, LUNG).names) == expected


def test_a_measurement_that_is_mostly_absent_is_no_factor():
    rows = LUNG.assign(size=LUNG["age"].astype(str).where(LUNG.index % 3 == 0, "n/a"))
    with pytest.raises(bc.DataError, match="'size' must be a number but has 'n/a'"):
        build_design(f"{OUTCOME}size", rows)


@pytest.mark.parametrize(("pattern", "kind"), [("%Y%m%d", int), ("%d%b%Y:10:30:00", str)])
def test_dates_as_numbers_and_as_sas_writes_them(pattern, kind):
    entry = pd.Series(pd.Timestamp("2020-01-31"), LUNG.index)
    dates = {"a": entry, "b": entry + pd.to_timedelta(LUNG["time"], "D")}
    rows = LUNG.assign(**{name: d.dt.strftime(pattern).astype(kind) for name, d in dates.items()})
    design = build_design("Surv(days(a, b), status == 2) ~ age", rows)
    np.testing.assert_array_equal(design.stop, LUNG["time"])
