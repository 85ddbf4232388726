"""Joining visits and diagnoses to subjects, against a look-up of each row's history."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bayescox as bc

PATIENTS = pd.DataFrame({"id": ["a", "b"], "days": [10, 0.3], "died": [1, 0]})
VISITS = pd.DataFrame({"id": ["a", "a", "b"], "day": [0, 4, 0], "bili": [1.0, 2.0, 3.0]})


def merge(patients=PATIENTS, changes=VISITS, outcome="Surv(days, died)", **options):
    return bc.merge_follow_up(outcome, patients, changes, **{"id": "id", "time": "day"} | options)


@pytest.mark.parametrize("seed", range(5))
def test_each_row_has_the_last_values_from_before_it(seed):
    rng = np.random.default_rng(seed)
    entry = rng.integers(0, 4, 20)
    people = {"id": rng.permutation(20), "entry": entry, "exit": entry + rng.integers(1, 8, 20)}
    people = pd.DataFrame(people | {"died": rng.integers(2, size=20)})
    visits = pd.DataFrame({"id": rng.integers(25, size=90), "day": rng.integers(-2, 12, 90)})
    visits = visits.drop_duplicates()
    visits["bili"] = np.where(rng.random(len(visits)) < 0.3, np.nan, rng.random(len(visits)))
    illness = pd.DataFrame({"id": rng.integers(20, size=30), "day": rng.integers(-2, 12, 30)})
    illness["what"] = rng.choice(["gout", "stroke"], 30)

    rows = merge(people, visits, "Surv(entry, exit, died)")
    rows = merge(rows, illness, "Surv(start, stop, event)", onsets="what")
    for row in rows.itertuples():
        seen = visits[(visits["id"] == row.id) & (visits["day"] < row.stop)].dropna()
        assert (seen["day"] <= row.start).all()
        np.testing.assert_equal(row.bili, [np.nan, *seen.sort_values("day")["bili"]][-1])
        for time in (row.start + 0.5, row.stop):
            had = set(illness["what"][(illness["id"] == row.id) & (illness["day"] < time)])
            assert (row.gout, row.stroke) == ("gout" in had, "stroke" in had)
    subjects = rows.assign(length=rows["stop"] - rows["start"]).groupby(level=0)
    np.testing.assert_equal(subjects["length"].sum().values, (people["exit"] - entry).values)
    np.testing.assert_equal(
        rows["stop"][rows["event"]].values, people["exit"][people["died"] == 1].values
    )


def test_the_subjects_own_column_holds_until_the_first_change():
    changes = pd.DataFrame({"id": ["a"], "day": [4], "drug": ["new"], "what": ["gout"]})
    rows = merge(PATIENTS.assign(drug="old", gout=[0, 1]), pl.DataFrame(changes), onsets="what")
    assert rows["drug"].tolist() == ["old", "new", "old"]
    assert rows["gout"].tolist() == [0, 1, 1]


@pytest.mark.parametrize("kind", ["str", "category"])
def test_declared_levels_keep_their_order(kind):
    grades = pd.CategoricalDtype(["mild", "moderate", "bad"], ordered=True)
    changes = pd.DataFrame({"id": ["a"], "day": [4], "grade": pd.Series(["bad"], dtype=kind)})
    rows = merge(PATIENTS.assign(grade=pd.Series(["mild", "moderate"], dtype=grades)), changes)
    assert rows["grade"].tolist() == ["mild", "bad", "moderate"]
    assert rows["grade"].cat.categories.equals(grades.categories)


def test_rounding_noise_leaves_no_sliver_and_the_tables_are_untouched():
    patients, changes = PATIENTS.assign(days=[10, 0.1 + 0.2]), VISITS.assign(day=[0, 4, 0.3])
    before = patients.copy(), changes.copy()
    assert merge(patients, changes)["id"].tolist() == ["a", "a", "b"]
    assert patients.equals(before[0])
    assert changes.equals(before[1])


def test_a_change_with_no_time_is_dropped_with_a_warning():
    with pytest.warns(bc.BayesCoxWarning, match=r"Of 3 changes, dropped 1 .*day: 1"):
        assert merge(changes=VISITS.assign(day=[0, None, 0]))["bili"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"changes": VISITS.assign(day=0)}, "'bili' has two values .* rows 0 and 1"),
        ({"changes": VISITS.assign(day=["0", "soon", "0"])}, "'soon'"),
        ({"changes": VISITS.assign(id=1)}, "No 'id' in changes"),
        ({"changes": VISITS.assign(event=1)}, "needs the name 'event'"),
        ({"changes": VISITS.assign(what="bili"), "onsets": "what"}, "'bili' is a column"),
        ({"changes": VISITS.loc[[0] * 201].assign(n=range(201)), "onsets": "n"}, "limit is 200"),
        ({"changes": "visits.csv"}, "read_table"),
        ({"patients": PATIENTS.assign(id="a")}, "overlap"),
        ({"patients": PATIENTS.assign(days=[10, 0])}, "Follow-up is 0 in row 1"),
        ({"patients": merge(), "outcome": "Surv(start, stop, event)"}, "'bili' already changes"),
        ({"patients": PATIENTS.assign(**{"1": "no"}), "onsets": "bili"}, "must be 0 or 1"),
        ({"changes": VISITS.assign(what="id"), "onsets": "what"}, "'id' is a column"),
        ({"changes": VISITS[:0]}, "No row of changes"),
        ({"time": "Day"}, "'day'"),
        ({"time": None}, "must each name a column"),
        ({"onsets": ["bili"]}, "takes the name of a column"),
        ({"outcome": "Surv(days, died) ~ bili"}, "outcome alone"),
    ],
)
def test_refusals(options, expected):
    with pytest.raises(bc.BayesCoxError, match=expected):
        merge(**options)
