"""A saved fit is the fit: in this process, in another, and under other defaults."""

import hashlib
import json
import os
import random
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal

import bayescox as bc
from bayescox.bayes import grid, level, resolved_priors, saving, walks
from bayescox.bayes.model import model_data
from bayescox.bayes.problem import Problem
from bayescox.bayes.saved_design import restore_design, store_design
from bayescox.bayes.saved_problem import restore_problem, store_problem
from bayescox.data import bases, columns
from bayescox.data.design import build_design
from tests.bayes.saved import format_1
from tests.bayes.shared_fits import VETERAN, elaborate_fit, veteran_fit

ROWS = np.arange(len(VETERAN))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.fixture(scope="module")
def fit():
    return veteran_fit("karno + celltype")


def through_json(store, restore, value):
    record, variables = store(value)
    return restore(json.loads(json.dumps(record)), xr.Dataset(variables))


def assert_same_model(one, other):
    ours, theirs = model_data(one), model_data(other)
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name, strict=True)
    assert one.priors.describe() == other.priors.describe()


@pytest.mark.parametrize("make", [elaborate_fit, lambda: veteran_fit("1")], ids=["much", "little"])
def test_a_fit_comes_back_whole_and_saves_again(path, make):
    fit = again = make()
    for _ in range(2):
        again.save(path)
        again = bc.load_fit(path)
        assert again.idata.identical(fit.idata)
        assert (str(again), again.settings) == (str(fit), fit.settings)
        assert_frame_equal(again.design.frame, fit.design.frame, check_exact=True)
        assert_same_model(again.problem, fit.problem)


def results(fit):
    with warnings.catch_warnings(action="ignore"):
        tables = [
            fit.summary(),
            fit.survival({"karno": 60, "celltype": "large"}, [30, 90]),
            bc.compare_with_cox(fit).table,
            bc.check_ph(fit, progress=False).table,
            bc.sensitivity.baseline(fit, intervals=[8], smoothing=[], ties=[]).table,
            bc.sensitivity.priors(fit, {"firm": {"karno": bc.Prior("Normal", sigma=0.02)}}).table,
        ]
        parts = [str(fit), str(fit.loo()), *(t.to_csv(float_format="%.6g") for t in tables)]
    return hashlib.sha256(fit.idata["posterior"]["beta"].to_numpy()).hexdigest(), *parts


def test_everything_works_in_a_new_process(fit, path):
    fit.save(path)
    script = (
        "import json, sys, bayescox as bc; from tests.bayes.saved.test_saving import results;"
        "print(json.dumps(results(bc.load_fit(sys.argv[1]))))"
    )
    expected = results(fit)
    root = Path(__file__).parents[3]
    output = subprocess.check_output([sys.executable, "-c", script, path], cwd=root, text=True)
    assert tuple(json.loads(output.splitlines()[-1])) == expected


def test_arviz_opens_it(fit, path):
    fit.save(path)
    with az.from_netcdf(path) as tree:
        assert tree["posterior"].to_dataset().identical(fit.idata["posterior"].to_dataset())
        assert len(az.summary(tree, var_names="beta")) == 4
        assert tree["bayescox"].attrs["format"] == 1


def test_only_the_columns_and_rows_used_are_stored():
    data = VETERAN.assign(name="Ann Private", karno=VETERAN["karno"].mask(ROWS == 0))
    data.index = pd.CategoricalIndex(["Bob Private", *map(str, ROWS[1:])])
    data.attrs["note"] = "Private"
    with pytest.warns(bc.BayesCoxWarning, match="dropped 1"):
        record, variables = store_design(build_design("Surv(time, status) ~ karno", data))
    assert b"Private" not in variables["table"][1].tobytes() + json.dumps(record).encode()


INDEXES = {
    "range": pd.RangeIndex(5, 5 + 2 * len(ROWS), 2),
    "repeats, named as a column": pd.Index(ROWS // 2, name="time"),
    "text with gaps": pd.Index([None, "", *map(str, ROWS[2:])], name=0),
    "dates": pd.DatetimeIndex(ROWS * 10**15, tz="Europe/Oslo"),
    "months": pd.period_range("2000-01", periods=len(ROWS), freq="M"),
    "two levels": pd.MultiIndex.from_arrays([ROWS % 3, ROWS.astype(str)], names=["site", None]),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.filterwarnings("ignore:Of 137 rows, dropped")
def test_the_table_keeps_its_index_types_and_names(index):
    entered = pd.Timestamp("2020-01-01", tz="Asia/Tokyo").as_unit("s")
    data = pd.DataFrame(
        {
            "entered": entered,
            "left": entered + pd.to_timedelta(VETERAN["time"], "D"),
            "time": VETERAN["status"].astype("boolean").mask(ROWS == 9),
            "kg/m² `é`": VETERAN["age"].astype("Int8").mask(ROWS % 50 == 0),
            "line\nbreak": VETERAN["karno"].astype("float32"),
            "wait": pd.to_timedelta(VETERAN["diagtime"], "h"),
            "stage": pd.Categorical.from_codes(ROWS % 2, ["low", "high", "unused"], ordered=True),
            "drug": np.array(["None", "NA", "é"])[ROWS % 3],
            "who": ROWS + 2**60,
        }
    ).set_axis(INDEXES[index])
    design = build_design("Surv(days(entered, left), time) ~ .", data, id="who")
    again = through_json(store_design, restore_design, design)
    assert_frame_equal(again.frame, design.frame, check_exact=True)
    assert (again.formula, again.facts()) == (design.formula, design.facts())
    assert again.formula.written.endswith("~ .")
    for name in ("x", "stop", "event", "subject", "source_rows"):
        np.testing.assert_array_equal(getattr(again, name), getattr(design, name), strict=True)


def test_an_index_of_mixed_types_becomes_text_with_a_warning():
    design = build_design("Surv(time, status) ~ age", VETERAN.rename(index={0: "first"}))
    with pytest.warns(bc.BayesCoxWarning, match="Saving it as text"):
        again = through_json(store_design, restore_design, design)
    assert list(again.frame.index[:2]) == ["first", "1"]


@pytest.mark.parametrize(
    "terms",
    [
        "age:karno + karno",
        "celltype:factor(trt) + karno:strata(prior)",
        'bs(age, df=5) + poly(karno, 3) + I(celltype == "large") + center(diagtime)',
        "cut(age, c(-Inf, quantile(age, 0.4), Inf)) + strata(cut(karno, 2)) + offset(scale(age))",
        'factor(trt, labels=c("old", "new"), ref="new") + relevel(celltype, 2)',
        'tv(karno, breaks=[30.000000000000004]) + tv(age, form="log") + tv(celltype)',
        'days("01/01/2020", seen) + I(age > median(age) & !prior | trt %in% 2:3)',
    ],
)
def test_new_rows_are_encoded_as_before(terms):
    data = VETERAN.assign(seen=np.array(["02/03/2020", "25/03/2020"])[ROWS % 2])
    design = build_design(f"Surv(time, status) ~ {terms}", data)
    again = through_json(store_design, restore_design, design)
    assert (again.formula, again.encoding.terms) == (design.formula, design.encoding.terms)
    for ours, theirs in zip(again.profiles(data[:1]), design.profiles(data[:1]), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("intervals", [None, 1, np.int64(5), [30], np.array([30, 90.5, np.inf])])
def test_options_and_priors_of_every_shape(intervals):
    normal = bc.Prior("Normal", mu=1 / 3)
    priors = {
        "age": bc.Prior("Mixture", w=[0.3, 0.7], comp_dists=[normal, bc.Prior("Normal")]),
        "trt": bc.Prior("TruncatedNormal", mu=0, sigma=1, lower=0, upper=np.inf),
        "celltype": normal,
        "baseline_level": normal,
    }
    design = build_design("Surv(time, status) ~ age * karno + trt + celltype", VETERAN)
    problem = Problem.of(design, priors, intervals, "breslow")
    again = through_json(store_problem, restore_problem, problem)
    assert_same_model(again, problem)
    assert (again.priors.given, again.cox.ties) == (problem.priors.given, "breslow")
    np.testing.assert_array_equal(again.intervals, intervals)


def assert_stored_numbers(fit):
    stored = json.loads(format_1.FILE.with_suffix(".json").read_text(encoding="utf-8"))
    for name, values in format_1.numbers(fit).items():
        np.testing.assert_allclose(values, stored[name], rtol=1e-6, err_msg=name)


def test_the_file_in_format_1_opens():
    fit = bc.load_fit(format_1.FILE)
    assert_stored_numbers(fit)
    assert (fit.n, fit.seed, fit.design.formula.written) == (135, 7, format_1.FORMULA)
    assert fit.design.dropped.positions.tolist() == [2, 40]
    assert list(fit.design.frame.index[:3]) == ["P000", "P001", "P003"]
    assert fit.problem.priors.given == {"celltype[adeno]": bc.Prior("Normal", mu=0.5, sigma=0.25)}
    assert "celltype[large]" in str(fit)


def test_new_defaults_do_not_change_a_saved_fit(monkeypatch):
    before = bc.load_fit(format_1.FILE).problem
    monkeypatch.setattr(grid, "_SHARES", {"events": 0.1, "hazard": 0.1, "calendar": 0.8})
    monkeypatch.setattr(grid, "_periods", lambda _, cuts, *__: np.arange(len(cuts) - 1))
    monkeypatch.setattr(resolved_priors, "DEFAULT_SPREAD", 1.0)
    over = walks.Walk.over
    monkeypatch.setattr(walks.Walk, "over", lambda clock, share: over(2 * clock, share**2))
    for owner, name in [(level.Level, "of_average_subject"), (bases, "_b_splines")]:
        monkeypatch.setattr(owner, name, lambda *_: None)
    monkeypatch.setattr(columns, "_natural_order", lambda label: label[::-1])
    with pytest.warns(bc.BayesCoxWarning, match="priors of 'log_baseline', .* have changed"):
        fit = bc.load_fit(format_1.FILE)
    assert_stored_numbers(fit)
    assert_same_model(fit.problem, before)
    np.testing.assert_array_equal(fit.problem.on(fit.design).grid.cuts, before.grid.cuts)


def test_any_damage_is_refused(path):
    whole, rng = format_1.FILE.read_bytes(), random.Random(1)
    places = [0, *range(len(whole) - 95, len(whole)), *rng.sample(range(len(whole)), 100)]
    for place in places:
        head, tail = whole[:place], whole[place + 1 :]
        for damaged in (head, head + tail, head + bytes([whole[place] ^ 1]) + tail):
            path.write_bytes(damaged)
            with pytest.raises(bc.DataError, match=r"fit\.nc is (damaged|not a)"):
                bc.load_fit(path)


def test_foreign_newer_and_absent_files_are_refused(fit, path, monkeypatch):
    with pytest.raises(bc.DataError, match="Cannot open"):
        bc.load_fit(path)
    VETERAN.to_pickle(path)
    with pytest.raises(bc.DataError, match="not a saved fit"):
        bc.load_fit(path)
    fit.idata.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(bc.DataError, match="another program wrote or changed it"):
        bc.load_fit(path)
    with monkeypatch.context() as later:
        later.setattr(saving, "FORMAT", 2)
        fit.save(path)
    with pytest.raises(bc.DataError, match=r"in format 2, .* up to format 1\. Upgrade"):
        bc.load_fit(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"ns(age, df=2)"', "\"open('made', 'w')\"", "valid fit"),
        ('"Normal"', '"Model"', "not a continuous PyMC distribution"),
        ('"mean": 0.', '"mean": 1.', "no longer gives the covariates"),
        ('"ties"', '"tie"', "valid fit"),
        ("{", "[", "valid fit"),
    ],
)
def test_a_record_is_data_even_under_a_right_checksum(path, monkeypatch, old, new, message):
    monkeypatch.chdir(path.parent)
    tree = xr.load_datatree(format_1.FILE, engine="h5netcdf")
    tree["bayescox"].attrs["record"] = tree["bayescox"].attrs["record"].replace(old, new)
    content = bytes(tree.to_netcdf(engine="h5netcdf"))
    seal = f"\nbayescox format 1 sha256 {hashlib.sha256(content).hexdigest()}\n"
    path.write_bytes(content + seal.encode())
    with pytest.raises(bc.DataError, match=message):
        bc.load_fit(path)
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_save_leaves_the_old_file_and_nothing_else(fit, path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(bc.OptionError, match=r"Cannot write .* No space left"):
        fit.save(path)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such permissions.")
def test_a_private_file_stays_private(fit, path):
    path.touch(0o600)
    fit.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_bad_requests_to_save(fit, path):
    for target, message in [(path.parent, "folder"), (path / "a.nc", "Cannot write"), (1, "name")]:
        with pytest.raises(bc.OptionError, match=message):
            fit.save(target)
    noted = replace(fit, idata=fit.idata.copy())
    noted.idata.attrs = {"note": None}
    with pytest.raises(bc.OptionError, match="netCDF cannot"):
        noted.save(path)
    assert not list(path.parent.iterdir())


def test_what_dropped_rows_cost_is_kept(tmp_path):
    heart = bc.datasets.load("heart")
    heart.loc[3, "age"] = np.nan
    with pytest.warns(bc.BayesCoxWarning, match="losing 1 event, with gaps"):
        fit = bc.fit("Surv(start, stop, event) ~ age", heart, id="id", seed=1)
    fit.save(tmp_path / "fit.nc")
    assert bc.load_fit(tmp_path / "fit.nc").design.dropped == fit.design.dropped
