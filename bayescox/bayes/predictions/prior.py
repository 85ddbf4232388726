"""What the priors imply before the outcomes are seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bayescox.bayes.draws import pooled, summarise_ratios
from bayescox.bayes.grid import Intervals
from bayescox.bayes.hazards import Hazards
from bayescox.bayes.model import DIMS, coordinates, state_model
from bayescox.bayes.predictions.methods import Predictions
from bayescox.bayes.problem import Problem
from bayescox.bayes.resolved_priors import Priors
from bayescox.bayes.sampling import Settings
from bayescox.data.design import build_design
from bayescox.display import Block, Printable, with_references
from bayescox.errors import PriorError, listing

_SHOWN_SHARES = (0.1, 0.5, 0.9)


@dataclass(frozen=True, eq=False, repr=False)
class PriorPredictive(Predictions, Printable):
    """Draws from the priors alone, which answer every question that a posterior does.

    `idata` has the group `prior`, with the variables of a fit's `posterior`, in one chain.
    """

    problem: Problem
    idata: xr.DataTree
    settings: Settings

    @classmethod
    def of(
        cls, problem: Problem, model: pm.Model, draws: int, seed: int | None
    ) -> "PriorPredictive":
        settings = Settings.of(draws, 1, seed, None)
        if flat := [name for name, prior in problem.priors.as_dict().items() if prior.is_improper]:
            raise PriorError(
                f"The prior for {listing(flat)} is improper, so it cannot be drawn from. "
                "Give a proper one, such as a wide Normal."
            )
        variables = [*model.deterministics, *(v for v in model.free_RVs if "scale" in v.name)]
        # Interpreted, since compiling the graph would take far longer than running it.
        with np.errstate(over="ignore"):
            values = pm.draw(variables, draws, random_seed=settings.seed, mode="FAST_COMPILE")
        labels = {"chain": [0], "draw": np.arange(draws)} | coordinates(problem)
        dims = DIMS | model.named_vars_to_dims
        prior = {
            variable.name: (("chain", "draw", *dims[variable.name]), value[None])
            for variable, value in zip(variables, values, strict=True)
        }
        return cls(problem, xr.DataTree.from_dict({"prior": xr.Dataset(prior, labels)}), settings)

    @cached_property
    def hazards(self) -> Hazards:
        """The log and cumulative hazards of any rows, draw by draw."""
        return Hazards.of(self.problem.likelihood, self.idata, "prior")

    @property
    def _draws(self) -> xr.DataTree:
        return self.idata.children["prior"]

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Prior hazard ratios: `coef sd hr lower upper prob_above_1`."""
        return summarise_ratios(pooled(self.idata, "beta", "prior"), self.design.names, level)

    def _describe(self) -> tuple[str, Sequence[Block]]:
        design = self.design
        facts = design.facts() | {"Draws": f"{len(self.hazards):,}", "Seed": str(self.seed)}
        times = np.unique(np.quantile(design.stop, _SHOWN_SHARES))
        survival = self.adjusted_survival(
            times=times, newdata=design.frame, weights=design.weights_column, extrapolate=True
        )
        return "What the priors imply", [
            facts,
            with_references(self.summary(), design.encoding.references),
            "Mean survival of the rows:",
            survival.drop(columns="group"),
            "Priors, on the log scale:",
            self.problem.describe_priors(),
        ]


def prior_predictive(
    formula: str,
    data: Any,
    *,
    priors: Priors = None,
    intervals: Intervals = None,
    ties: str = "efron",
    weights: str | None = None,
    id: str | None = None,
    draws: int = 1000,
    seed: int | None = None,
) -> PriorPredictive:
    """The hazard ratios and survival curves that the priors imply, without sampling a posterior.

    The draws come from the PyMC model that `fit` would sample with the same arguments (Gabry and
    others 2019). The result has a fit's methods of prediction, such as `survival`, `median_time`
    and `hazard_ratio`. The data still set the grid, the scale of the default priors and the
    crude event rate at which the baseline is anchored.

    Examples
    --------
    >>> import bayescox as bc
    >>> sceptical = {"trt": bc.Prior("Normal", sigma=0.2)}
    >>> veteran = bc.datasets.load("veteran")
    >>> prior = prior_predictive("Surv(time, status) ~ trt", veteran, priors=sceptical, seed=1)
    >>> prior.hazard_ratio(per={"trt": 1})[["hr", "lower", "upper"]].round(1).to_numpy()
    array([[1. , 0.7, 1.5]])
    """
    design = build_design(formula, data, weights=weights, id=id)
    problem = Problem.of(design, priors, intervals, ties)
    return PriorPredictive.of(problem, state_model(problem), draws, seed)
