"""The correlations of a model's covariates."""

import numpy as np
import pandas as pd

from bayescox.data.design import Design


def correlations(design: Design) -> pd.DataFrame:
    """Pearson's correlation between the columns of the design, over its weighted rows.

    A factor has a column for each level but the reference. A `tv()` term's column counts once.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.coxph("Surv(time, status) ~ age + karno", bc.datasets.load("veteran"))
    >>> print(f"{correlations(fit.design).loc['age', 'karno']:.2f}")
    -0.09
    """
    places = {k: j for t in design.encoding.terms for k, j in zip(t.labels, t.leads, strict=True)}
    x = design.x[:, list(places.values())]
    covariance = np.atleast_2d(np.cov(x, rowvar=False, aweights=design.weights))
    spread = np.sqrt(np.diag(covariance))
    return pd.DataFrame(covariance / np.outer(spread, spread), list(places), list(places))
