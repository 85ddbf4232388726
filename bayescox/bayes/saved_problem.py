"""A problem as a saved fit holds it: the user's options, and every choice as it was resolved.

Every key below is part of the file format. When a class changes, the reading changes with it
and the keys stay.
"""

from typing import Any

import numpy as np
import xarray as xr

from bayescox.bayes.grid import Grid, Intervals, choose_grid
from bayescox.bayes.level import Level
from bayescox.bayes.likelihood import Likelihood
from bayescox.bayes.orthogonal import orthogonalise
from bayescox.bayes.priors import Prior
from bayescox.bayes.problem import Problem
from bayescox.bayes.resolved_priors import ResolvedPriors
from bayescox.bayes.saved_design import Record, restore_design, store_design
from bayescox.bayes.walks import Walk
from bayescox.classical.cox import fit_cox
from bayescox.data.design import Design
from bayescox.errors import DataError, listing, warn


def store_problem(problem: Problem) -> tuple[Record, dict[str, Any]]:
    """What goes into the file as JSON, and what goes in as netCDF variables."""
    record, variables = store_design(problem.design)
    priors, level = problem.priors, problem.level
    record |= {
        "ties": problem.cox.ties,
        "intervals": np.asarray(problem.intervals).tolist(),
        "priors": {
            "given": {name: _store_prior(prior) for name, prior in priors.given.items()},
            "coefficients": [_store_prior(prior) for prior in priors.coefficients],
            "others": {name: _store_prior(prior) for name, prior in priors.others.items()},
        },
    }
    return record, variables | {
        "cuts": ("cut", problem.grid.cuts),
        "period_of": ("interval", problem.grid.period),
        "prior_combination": (("prior", "coefficient"), priors.combination),
        "prior_unit": ("coefficient", priors.unit),
        "default_precision": (("prior", "coefficient"), priors.default_precision),
        "level_mu": level.mu,
        "level_sigma": level.sigma,
        "level_x": (("stratum_place", "interval", "coefficient"), level.x),
        "level_z": (("stratum_place", "interval", "varying"), level.z),
        "baseline_step_sd": ("baseline_step", problem.baseline_walk.step_sd),
        "baseline_path": (("baseline_step", "interval"), problem.baseline_walk.path),
        "tv_step_sd": ("tv_step", problem.tv_walk.step_sd),
        "tv_path": (("tv_step", "period"), problem.tv_walk.path),
    }


def restore_problem(record: Record, stored: xr.Dataset) -> Problem:
    """The problem that was sampled, whatever grid and priors it would be given today."""
    values = {str(name): variable.to_numpy() for name, variable in stored.items()}
    for name, array in values.items():
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise DataError(f"its variable {name!r} is not all finite numbers")
        if name.endswith(("_sd", "_sigma", "_unit")) and (array <= 0).any():
            raise DataError(f"its variable {name!r} is not all positive")
    design, ties, chosen = restore_design(record, stored), record["ties"], record["priors"]
    grid = Grid(values["cuts"], values["period_of"])
    _check_grid(grid, design)
    priors = ResolvedPriors(
        names=design.names,
        coefficients=[_restore_prior(prior) for prior in chosen["coefficients"]],
        combination=values["prior_combination"],
        unit=values["prior_unit"],
        default_precision=values["default_precision"],
        others={name: _restore_prior(prior) for name, prior in chosen["others"].items()},
        given={name: _restore_prior(prior) for name, prior in chosen["given"].items()},
    )
    intervals = _intervals_for_refits(design, record["intervals"], grid)
    cox = fit_cox(design, ties)
    problem = Problem(cox, Likelihood.of(design, grid, ties), orthogonalise(cox), priors, intervals)
    mu, sigma = float(values["level_mu"]), float(values["level_sigma"])
    walk = Walk(values["baseline_step_sd"], values["baseline_path"])
    _warn_of_new_defaults(problem, walk)
    # These are cached properties, which would otherwise be worked out by today's rules.
    vars(problem).update(
        level=Level(mu, sigma, values["level_x"], values["level_z"]),
        baseline_walk=walk,
        tv_walk=Walk(values["tv_step_sd"], values["tv_path"]),
    )
    return problem


def _check_grid(grid: Grid, design: Design) -> None:
    in_order = (grid.width > 0).all() and np.isin(np.diff(grid.period), (0, 1)).all()
    fits = grid.period.shape == grid.width.shape and grid.cuts[-1] >= design.stop.max()
    if not (in_order and fits and grid.period[0] == 0):
        raise DataError("its intervals are out of order, or do not cover the follow-up")


def _intervals_for_refits(design: Design, asked: Intervals, grid: Grid) -> Intervals:
    """What the user asked for, unless that now means another grid than the draws are on."""
    return asked if np.array_equal(choose_grid(design, asked).cuts, grid.cuts) else grid.cuts[1:-1]


def _warn_of_new_defaults(problem: Problem, walk: Walk) -> None:
    saved = problem.priors
    today = problem.resolve(saved.given).as_dict()
    changed = [n for n, prior in saved.as_dict().items() if not _agree(prior, today.get(n))]
    if not np.allclose(walk.path, problem.baseline_walk.path):
        changed.insert(0, "log_baseline")
    if changed:
        warn(
            f"The default priors of {listing(changed)} have changed since this fit was saved. It "
            "keeps its own, but checks and sensitivity studies that fit again use the new ones."
        )


def _agree(one: Prior, other: Prior | None) -> bool:
    if other is None or one.family != other.family:
        return False
    return all(np.allclose(a, b, atol=0) for a, b in zip(one.numbers, other.numbers, strict=True))


def _store_prior(value: Any) -> Any:
    """A prior, or one of its parameters, which for a mixture may be a tuple of priors."""
    if isinstance(value, Prior):
        parameters = {key: _store_prior(part) for key, part in value.parameters.items()}
        return {"distribution": value.name, "parameters": parameters}
    return [_store_prior(part) for part in value] if isinstance(value, tuple) else value


def _restore_prior(value: Any) -> Any:
    if isinstance(value, dict):
        parameters = {key: _restore_prior(part) for key, part in value["parameters"].items()}
        return Prior(value["distribution"], **parameters)
    return [_restore_prior(part) for part in value] if isinstance(value, list) else value
