"""Inputs that trip other survival software, through every function that takes a formula."""

import inspect
import warnings
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import bayescox as bc
from tests.formula_functions import FUNCTIONS, cohort, having

DATA = cohort()
ROWS = np.arange(len(DATA))
LATE = {"outcome": "start, time, dead", "id": "patient"}


def each(traits=""):
    return pytest.mark.parametrize("function", having(traits), ids=str)


def each_case(cases):
    """Each case, whose first item is the traits that it needs, with each function that has them."""
    pairs = [
        pytest.param(function, *case, id=f"{function}-{name}")
        for name, (traits, *case) in cases.items()
        for function in having(traits)
    ]
    return pytest.mark.parametrize(("function", "data", "options", "expected"), pairs)


def with_cell(name, value, data=DATA, row=5):
    return data.assign(**{name: data[name].astype(object).mask(row == ROWS, value)})


@cache
def usual(name, **options):
    (function,) = having(name)
    return function(DATA, **options)


def assert_same(function, result, other):
    found, expected = (np.asarray(function.numbers(one)) for one in (result, other))
    assert np.isfinite(expected).any()
    assert_allclose(found, expected, rtol=1e-6, atol=function.error)


def test_no_function_that_takes_a_formula_is_left_out():
    modules = (bc, bc.datasets, bc.plot, bc.sensitivity)
    public = [(name, getattr(module, name)) for module in modules for name in module.__all__]
    functions = [(name, inspect.signature(f)) for name, f in public if inspect.isfunction(f)]
    taking = {name for name, signature in functions if "formula" in signature.parameters}
    assert taking | {"run_study"} == {function.name for function in FUNCTIONS}


def coded(*codes):
    return DATA.assign(dead=np.resize(codes, len(DATA)))


STATE = DATA.assign(state=np.where(DATA["dead"], "dead", "alive"))
TWO_PERIODS = DATA.assign(start=ROWS % 2 * 500, time=DATA["time"] + ROWS % 2 * 500, late=ROWS % 2)
MISSPELT = {"priors": {"agee": bc.Prior("Normal")}}
REFUSED = {
    "status 1/2": ("outcome", coded(1, 2), {}, r"values 1 and 2\. .* dead == 2"),
    "status 0/1/2": ("outcome", coded(0, 1, 2), {}, r"values 0, 1 and 2\. .* dead == 2"),
    "status as text": ("outcome", coded("no", "yes"), {}, r"'no' and 'yes'\. .* dead == 'yes'"),
    **{
        name: ("outcome", DATA.assign(**{name: 0}), {"outcome": f"time, {name}"}, f"{name} == 0")
        for name in ("CNSR", "censored", "is_censored", "cens")
    },
    **{
        f"status {mark}": (
            "outcome",
            with_cell("state", mark, STATE),
            {"outcome": "time, state == 'dead'"},
            f"'state' has the text '{mark}' in row 5",
        )
        for mark in ("NA", ".", "n/a")
    },
    "negative": ("outcome", with_cell("time", -1).rename("p{}".format), {}, "negative in row 'p5'"),
    "infinite": ("outcome", with_cell("time", np.inf), {}, "infinite or undefined in row 5"),
    "start at stop": (
        "entry",
        with_cell("start", 0.3, with_cell("time", 0.1 + 0.2)),
        LATE,
        "'start' is not before 'time' in row 5",
    ),
    "overlap": (
        "entry",
        with_cell("patient", 4).assign(start=0),
        LATE,
        "overlaps for patient 4, in rows 4 and 5",
    ),
    "repeated id": ("entry", with_cell("patient", 4), {"id": "patient"}, r"overlaps .* cluster\("),
    "no events": ("outcome", coded(0), {}, "no events: dead holds for none of the 160"),
    "collinear": (
        "model",
        DATA.assign(sex=2 * DATA["age"] - 1),
        {"right": "arm + age + sex"},
        "'age' and 'sex' are collinear",
    ),
    "constant": ("model", DATA.assign(sex=7), {}, "'sex' .* same value in every complete row"),
    "constant in strata": (
        "model -survreg",
        DATA,
        {"right": "age + sex + strata(sex)"},
        "'sex' does not vary .* constant within strata",
    ),
    "constant in risk sets": (
        "model -survreg",
        TWO_PERIODS,
        LATE | {"right": "age + late"},
        "'late' does not vary among the rows at risk",
    ),
    **{
        f"{typo} in {name}": (traits, with_cell(name, typo), {}, f"has '{typo}' in row 5")
        for typo in ("12,5", "n/a", ">90")
        for name, traits in {"time": "outcome", "age": "model", "sex": ""}.items()
    },
    "missing column": ("", DATA.rename(columns={"sex": "Sex"}), {}, "Did you mean 'Sex'"),
    "misspelt prior": ("bayes", DATA, MISSPELT, r"'agee'.* 'arm\[treated\]', 'age'"),
    "fractional weights": ("bayes", DATA.assign(w=0.5), {"weights": "w"}, "would be too narrow"),
    "cluster": ("bayes", DATA, {"right": "age + cluster(site)"}, "would be too narrow"),
    "one cluster": ("outcome", DATA, {"right": "arm + cluster(age > 0)"}, "has one cluster"),
    "zero weights": ("outcome", DATA, {"weights": "site"}, "must be positive, and are not in rows"),
    "weights as text": ("outcome", DATA, {"weights": "arm"}, "must be a number"),
    "weights as values": ("outcome", DATA, {"weights": [1] * 160}, "takes the name of a column"),
    "clusters in a search": ("stepwise", DATA, {"right": "age + cluster(site)"}, "cluster"),
    "clusters in a table": ("life_table", DATA, {"right": "arm + cluster(site)"}, "cluster"),
    "late entry in a table": ("life_table", DATA, {"outcome": "start, time, dead"}, "start/stop"),
    "parametric strata": ("survreg", DATA, {"right": "age + strata(site)"}, r"factor\(site\)"),
    "parametric zero": ("survreg", with_cell("time", 0).assign(dead=1), {}, "time 0 in row 5"),
    "smooth effect": ("cox", DATA, {"right": "tv(age)"}, r'breaks=\[...\]\) .* form="log"\)'),
}


@each_case(REFUSED)
def test_refused(function, data, options, expected):
    with pytest.raises(bc.BayesCoxError, match=expected):
        function(data, **options)


def test_merge_follow_up_refuses_the_same_outcomes():
    visits = pd.DataFrame({"patient": [0], "day": [1], "dose": [2]})
    for traits, data, options, expected in REFUSED.values():
        if traits in ("outcome", "entry") and options.keys() <= {"outcome"}:
            outcome = f"Surv({options.get('outcome', 'time, dead')})"
            with pytest.raises(bc.BayesCoxError, match=expected):
                bc.merge_follow_up(outcome, data, visits, id="patient", time="day")


def test_split_follow_up_refuses_the_same_outcomes():
    for traits, data, options, expected in REFUSED.values():
        if traits in ("outcome", "entry") and options.keys() <= {"outcome"}:
            with pytest.raises(bc.BayesCoxError, match=expected):
                bc.split_follow_up(f"Surv({options.get('outcome', 'time, dead')})", data, 10)


def split_in_two(data):
    # Whole numbers, so that many of the cuts fall on an event time.
    cut = np.floor((data["start"] + data["time"]) / 2)
    split = cut > data["start"]
    earlier = data.assign(time=cut, dead=0)[split]
    return pd.concat([data.assign(start=data["start"].mask(split, cut)), earlier])


def in_years(data):
    # Each row takes its own route to the new unit, and so has its own rounding error.
    detour = 1 + ROWS / 161
    return data.assign(start=data["start"] / 365.25, time=data["time"] * detour / 365.25 / detour)


def stratified(terms):
    return {"right": f"{terms} + strata(site)"}


SHUFFLED = DATA.sample(frac=1, random_state=1).set_axis(ROWS % 5)
RENAMED = DATA.assign(site=np.array(["north", "É", "a"])[DATA["site"]])
UNUSED = DATA.astype({"arm": pd.CategoricalDtype(["none", "control", "other", "treated"])})
UNCHANGED = {
    "shuffled, with a repeating index": ("", SHUFFLED, {}, {}),
    "shuffled late entry": ("entry", SHUFFLED, LATE, LATE),
    "strata renamed": ("outcome -survreg", RENAMED, stratified("arm"), stratified("arm")),
    "terms reordered": ("model", DATA, {"right": "sex + age + arm"}, {}),
    "groups reordered": ("outcome -model", DATA, {"right": "sex + arm"}, {}),
    "rows split": ("entry", split_in_two(DATA), LATE, LATE),
    "entry at zero": ("entry", DATA.assign(start=0), LATE, {}),
    "time unit, with rounding noise": ("entry", in_years(DATA), LATE, LATE),
    "time unit of a life table": ("outcome -entry", in_years(DATA), {"breaks": 20 / 365.25}, {}),
    "origin": ("", DATA.assign(age=DATA["age"] + 1e6, sex=DATA["sex"] + 2020), {}, {}),
    "polars": ("", pl.from_pandas(DATA), {}, {}),
    "Arrow types": ("-bayes", DATA.convert_dtypes(dtype_backend="pyarrow"), {}, {}),
    "a column named self": (
        "-bayes",
        DATA.rename(columns={"arm": "self"}),
        {"right": "self + sex"},
        {"right": "arm + sex"},
    ),
    "unused levels": ("", UNUSED, {}, {}),
    "event named": (
        "outcome",
        DATA.assign(CNSR=1 - DATA["dead"]),
        {"outcome": "time, CNSR == 0"},
        {},
    ),
}


@each_case(UNCHANGED)
def test_nothing_changes(function, data, options, expected):
    assert_same(function, function(data, **options), usual(function.name, **expected))


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("change", [split_in_two, in_years, lambda data: data[::-1]])
def test_nothing_changes_a_robust_fit_with_strata_and_an_offset(ties, change):
    (function,) = having("coxph")
    data = DATA.assign(w=0.5 + ROWS % 3 * 0.6)
    options = LATE | stratified("arm + age + offset(sex / 3)") | {"weights": "w", "ties": ties}
    assert_same(function, function(change(data), **options), function(data, **options))


@each()
def test_missing_values_drop_rows_and_every_summary_says_so(function):
    extra = DATA[:3].assign(sex=[None, None, 1], dead=[None, 1, 1], arm=["control", "control", ""])
    counts = f"3 with missing values ({'dead: 1, ' * function.has('outcome')}arm: 1, sex: 2)"
    counts += ", losing 2 events" * function.has("outcome")
    with pytest.warns(bc.BayesCoxWarning) as caught:
        result = function(pd.concat([extra, DATA]).assign(unused=np.nan))
    assert [str(one.message) for one in caught] == [f"Of 163 rows, dropped {counts}."]
    assert caught[0].filename.endswith("formula_functions.py")
    assert_same(function, result, usual(function.name))
    if isinstance(result, bc.display.Printable):
        assert counts in repr(result)
        assert counts in result._repr_html_()


@each("outcome -survreg")
def test_an_event_at_time_zero_is_kept(function):
    zero, soon = (with_cell("dead", 1, with_cell("time", time)) for time in (0.3 - 0.1 - 0.2, 1e-3))
    if function.name == "build_model":
        assert not np.allclose(*(function.numbers(function(d)) for d in (zero, zero.drop(5))))
    else:
        assert_same(function, function(zero), function(soon))


@each("outcome")
def test_a_group_with_no_events(function):
    data = DATA.assign(dead=DATA["dead"] * (DATA["arm"] == "control"))
    said = {"bayes estimates": "prior sets the other end", "estimates": "infinite"}
    said |= {"log_log": "no curve for 'arm=treated"}
    expected = [words for key, words in said.items() if function.has(key)]
    with warnings.catch_warnings(record=True, action="always", category=bc.BayesCoxWarning) as seen:
        result = function(data)
    for words in expected:
        assert any(words in str(one.message) for one in seen)
    assert bool(seen) == bool(expected)
    if function.name == "coxph":
        assert result.coef["arm[treated]"] == -np.inf
        control = function(data[data["arm"] == "control"], "age + sex")
        assert_allclose(result.coef[1:], control.coef, rtol=1e-6)
    if function.name == "fit":
        assert np.isfinite(result.summary().to_numpy()).all()


def test_delayed_entry_has_one_risk_set():
    """Three are at risk at time 2, since the one who enters then is not; then three, and two."""
    data = pd.DataFrame(
        {"a": [0, 0, 2, 0], "b": [2, 3, 4, 5], "d": [1, 1, 1, 0], "x": [1, 0, 1, 1]}
    )
    at_risk, steps = np.array([3, 3, 2]), np.cumsum([1 / 3, 1 / 3, 1 / 2])
    by_x, overall = "Surv(a, b, d) ~ x", "Surv(a, b, d) ~ 1"
    assert_allclose(bc.coxph(by_x, data).loglik_null, -np.log(at_risk).sum())
    assert_allclose(bc.coxph(overall, data).residuals("cox_snell"), [1 / 3, 2 / 3, 5 / 6, 7 / 6])
    assert_allclose(bc.coxph(overall, data).baseline_hazard().table["cumulative_hazard"], steps)
    assert_allclose(bc.nelson_aalen(overall, data).table["cumulative_hazard"][:3], steps)
    assert_allclose(bc.kaplan_meier(overall, data).table["at_risk"][:3], at_risk)
    assert_allclose(bc.logrank(by_x, data).table["expected"].iloc[0], 1 / 3 + 1 / 3)


@each("entry -prior_predictive")
def test_delayed_entry_is_never_ignored(function):
    late, early = (function.numbers(usual(function.name, **options)) for options in (LATE, {}))
    assert not np.allclose(late, early, atol=function.error)


@each("entry -bayes")
def test_dropped_rows_say_what_they_cost(function):
    """Three patients have a later row; two of those, and a death among them, are incomplete."""
    before = DATA[DATA["dead"] == 0][:3]
    later = before.assign(start=before["time"], time=before["time"] + 5, dead=[1, 0, 0])
    later["arm"] = later["arm"].where([False, False, True])
    cost = "losing 1 event, with gaps left in the follow-up of 2 subjects"
    with pytest.warns(bc.BayesCoxWarning, match=cost):
        function(pd.concat([DATA, later]), **LATE)


@pytest.mark.parametrize("name", ["coxph", "fit"])
def test_the_baseline_says_whom_it_is_for(name):
    profile = {"arm": "treated", "age": 50, "sex": 2}
    fit = usual(name)
    chosen = fit.baseline_hazard(profile)
    assert "age = 0" in repr(fit.baseline_hazard())
    assert "age = 50" in repr(chosen)
    hazard = chosen.table.iloc[10]
    predicted = fit.survival(profile, hazard["time"])["survival"].item()
    assert_allclose([np.exp(-hazard["cumulative_hazard"]), hazard["survival"]], predicted)
    with pytest.raises(bc.OptionError, match="out of the range"):
        fit.baseline_hazard(profile | {"age": 1e6})


@each("predicts")
def test_new_data_with_an_unseen_level_or_a_missing_column(function):
    with pytest.raises(bc.DataError, match="'arm' is 'placebo' in row 0"):
        usual(function.name).survival(DATA[:1].assign(arm="placebo"), 10)
    with pytest.raises(bc.DataError, match="no column 'age'"):
        usual(function.name).survival(DATA.drop(columns="age"), 10)


@each("predicts -survreg")
def test_new_data_with_an_unseen_stratum(function):
    with pytest.raises(bc.DataError, match="stratum is 'site=9' in row 0"):
        usual(function.name, **stratified("arm")).survival({"arm": "control", "site": 9}, 10)


@pytest.mark.parametrize("name", [*map(str, having("predicts")), "kaplan_meier", "nelson_aalen"])
def test_a_prediction_beyond_follow_up(name):
    result = usual(name)
    predict = getattr(result, "survival", None) or result.cumulative_hazard
    arguments = (DATA[:1], 1e4) if hasattr(result, "design") else (1e4,)
    with pytest.warns(bc.BayesCoxWarning, match="extrapolate=True"):
        assert predict(*arguments)[predict.__name__].isna().any()
    assert predict(*arguments, extrapolate=True)[predict.__name__].notna().all()


@each("entry -bayes -stepwise")
@pytest.mark.parametrize("change", ["half the weight", "a copy in the same cluster"])
def test_robust_errors_find_no_more_information_in(function, change):
    def spread(data, right="", **options):
        ties = {"ties": "breslow"} if function.has("cox") else {}
        result = function(data, function.right + right, **ties, **options)
        if isinstance(result, pd.DataFrame):
            return result["lower"]
        result = getattr(result, "fit", result)
        if function.has("model"):
            return result.cov
        return result.chisq if function.name == "logrank" else result.table["lower"]

    if change == "half the weight":
        found = spread(DATA.assign(w=0.5), weights="w")
    else:
        found = spread(pd.concat([DATA, DATA]), " + cluster(patient)")
    assert_allclose(found, spread(DATA, " + cluster(patient)"), rtol=1e-6)


@each("estimates -survreg")
def test_matched_pairs_give_the_ratio_of_discordant_pairs_or_say_why_not(function):
    first, pair = np.repeat([True, False], [4, 8]), np.tile(np.arange(12), 2)
    time, treated = np.append(2 - first, 1 + first) + pair, np.repeat([1, 0], 12)
    data = pd.DataFrame({"time": time, "dead": 1, "x": treated, "pair": pair})
    options = {"draws": 200} if function.has("bayes") else {}
    options |= {"keep": "x"} if function.has("stepwise") else {}
    with warnings.catch_warnings(record=True, action="always", category=bc.BayesCoxWarning) as seen:
        result = function(data, "x + strata(pair)", **options)
    coef = getattr(result, "fit", result).summary().loc["x", "coef"]
    gap = abs(coef - np.log(4 / 8)) / np.sqrt(1 / 4 + 1 / 8)
    explained = any("strata" in str(one.message) for one in seen)
    assert gap < 1e-6 if function.has("cox") else gap < 0.5 or explained
