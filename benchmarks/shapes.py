"""Simulated tables in shapes that are awkward for speed, each with its formula and options."""

import numpy as np

import bayescox as bc


def cohort(rows, covariates=10, **options):
    effects = {f"x{j}": 0.8 * np.cos(j) / covariates**0.5 for j in range(covariates)}
    baseline = bc.datasets.Weibull(1.3, 10)
    options |= {"binary": ["x0"], "correlation": 0.2, "censoring_hazard": 0.08, "seed": rows}
    return bc.simulate(rows, effects, baseline=baseline, **options)


def repeated_visits(rows):
    subjects = cohort(rows // 10, 5).rename_axis("id").reset_index()
    visits = subjects.loc[subjects.index.repeat(10)]
    visit = np.tile(np.arange(10), len(subjects))
    return visits.assign(
        start=visits["time"] * visit / 10,
        time=visits["time"] * (visit + 1) / 10,
        event=visits["event"] * (visit == 9),
        x1=np.random.default_rng(0).normal(size=len(visits)),
    )


def with_text(rows):
    labels = np.array([f"hospital {k}" for k in range(12)])
    return cohort(rows).assign(x9=np.random.default_rng(0).choice(labels, rows))


EVERY = "Surv(time, event) ~ ."
SHAPES = {
    "plain": (EVERY, cohort, {}),
    "100 covariates": (EVERY, lambda rows: cohort(rows, min(100, rows // 10)), {}),
    "200 strata": (
        f"{EVERY} + strata(site)",
        lambda rows: cohort(rows).assign(site=np.arange(rows) % min(200, rows // 30)),
        {},
    ),
    "ten rows a subject": ("Surv(start, time, event) ~ .", repeated_visits, {"id": "id"}),
    "text categories": (EVERY, with_text, {}),
    "yearly ties": (EVERY, lambda rows: cohort(rows, unit=1), {}),
    "three tv() terms": (f"{EVERY} + tv(x0) + tv(x1) + tv(x2, breaks=[3, 8])", cohort, {}),
}
