"""Likelihood-ratio tests between nested fits."""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescox.classical.cox_fit import CoxFit
from bayescox.classical.inference import chi_square_p, chi_square_table, criteria, quadratic_form
from bayescox.classical.nesting import check_comparable, check_nested, right_side
from bayescox.classical.parametric_fit import ParametricFit
from bayescox.classical.submodels import Fit, Model, maximum_of, quick_logliks
from bayescox.data.formula import Term
from bayescox.errors import OptionError, check_choice


class Merit(NamedTuple):
    """What comparisons need of a fit, without the data that the fit holds on to."""

    parameters: int
    loglik: float
    aic: float
    bic: float

    @classmethod
    def of(cls, fit: Fit, terms: Collection[Term] | None = None) -> "Merit":
        """The merit of the fit, or of its model with only some of the terms."""
        maximum = fit.maximum if terms is None else maximum_of(fit, terms)
        return cls._penalised(fit, len(maximum.parameters), maximum.at.loglik)

    @classmethod
    def quickly(cls, fit: Fit, models: Sequence[Model]) -> dict[Model, "Merit"]:
        """The merits of those of the fit's submodels that need no refit."""
        return {m: cls._penalised(fit, *found) for m, found in quick_logliks(fit, models).items()}

    @classmethod
    def of_each(cls, fit: Fit, models: Sequence[Model]) -> list["Merit"]:
        known = cls.quickly(fit, models)
        return [known.get(model) or cls.of(fit, model) for model in models]

    @classmethod
    def _penalised(cls, fit: Fit, parameters: int, loglik: float) -> "Merit":
        return cls(parameters, loglik, *criteria(loglik, parameters, fit.n_events))

    def against(self, other: "Merit") -> tuple[float, int, float]:
        """The likelihood-ratio test of the smaller within the larger: chisq, df and p."""
        small, large = sorted([self, other])
        chisq, df = max(2 * (large.loglik - small.loglik), 0), large.parameters - small.parameters
        return chisq, df, float(chi_square_p(chisq, df))


COLUMNS = [*Merit._fields, "chisq", "df", "p"]
UNTESTED = (np.nan, 0, np.nan)
_LONGEST_LABEL = 49


def anova(*fits: Fit) -> pd.DataFrame:
    """Test each fit against the next smaller one by the likelihood ratio.

    The fits come from `coxph` or from `survreg`, in any order. They must share their rows,
    outcome, strata, ties and weights, and each must be a special case of the next: `age` is one
    of `ns(age, 3)`, and an exponential model of a Weibull. Given one fit, its terms are added in
    turn. The result has a row for each model, smallest first:
    `parameters loglik aic bic chisq df p`. A row is named by its terms or, if they are too long to
    print, by the change from the row above, as in `... + sex`.

    Examples
    --------
    >>> import bayescox as bc
    >>> lung = bc.datasets.load("lung")
    >>> small = bc.coxph("Surv(time, status == 2) ~ age", lung)
    >>> large = bc.coxph("Surv(time, status == 2) ~ age + sex", lung)
    >>> bc.anova(small, large).loc["age + sex", ["chisq", "df", "p"]].round(4).tolist()
    [9.8822, 1.0, 0.0017]
    """
    if not fits:
        raise OptionError("anova needs the fits to compare, as in bc.anova(small, large).")
    for fit in fits:
        _check_fit("anova", fit)
        _check_not_robust(fit)
    if len(fits) == 1:
        terms = fits[0].design.formula.terms
        merits = Merit.of_each(fits[0], [frozenset(terms[:count]) for count in range(len(terms))])
        merits.append(Merit.of(fits[0]))
        index = pd.Index(["(none)", *(term.name for term in terms)], name="term")
    else:
        for fit in fits[1:]:
            check_comparable(fits[0], fit)
        ordered = sorted(fits, key=Merit.of)
        for small, large in itertools.pairwise(ordered):
            check_nested(small, large)
        merits = [Merit.of(fit) for fit in ordered]
        index = pd.Index(list(map(_label, ordered, [None, *ordered])), name="model")
    tests = [UNTESTED, *(small.against(large) for small, large in itertools.pairwise(merits))]
    return pd.DataFrame([(*m, *t) for m, t in zip(merits, tests, strict=True)], index, COLUMNS)


def drop_terms(fit: Fit, test: str = "likelihood_ratio") -> pd.DataFrame:
    """Test each term by refitting without it, on the same rows.

    A factor's columns go together, and a term that is part of an interaction is not tested. The
    result has a row for each term: `parameters loglik aic bic` of the model without it, then
    `chisq df p`. `test="wald"` gives only the last three, without refitting; it is the test for
    a fit with robust errors.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.coxph("Surv(time, status) ~ celltype + karno", bc.datasets.load("veteran"))
    >>> bc.drop_terms(fit)[["chisq", "df"]].round(1)  # doctest: +NORMALIZE_WHITESPACE
              chisq  df
    term
    celltype   17.3   3
    karno      34.5   1
    """
    _check_fit("drop_terms", fit)
    check_choice("test", test, ("likelihood_ratio", "wald"))
    terms = fit.design.formula.terms
    tested = droppable(terms)
    if test == "wald":
        encoded = [each for each in fit.design.encoding.terms if each.term in tested]
        return chi_square_table({e.term.name: _wald(fit, e.coefficients) for e in encoded}, "term")
    _check_not_robust(fit)
    merits = Merit.of_each(fit, [frozenset(terms) - {term} for term in tested])
    index = pd.Index([term.name for term in tested], name="term")
    return pd.DataFrame([(*m, *m.against(Merit.of(fit))) for m in merits], index, COLUMNS)


def droppable(terms: Collection[Term]) -> list[Term]:
    """The terms that are not part of an interaction among `terms`."""
    interactions = [term for term in terms if len(term.variables) > 1]
    return [term for term in terms if not any(term.is_within(other) for other in interactions)]


def _wald(fit: Fit, coefficients: slice) -> tuple[float, int]:
    if isinstance(fit, ParametricFit):
        return fit.wald(coefficients)
    variance = fit.variance[coefficients, coefficients]
    return quadratic_form(fit.maximum.estimate[coefficients], variance)


def _label(fit: Fit, smaller: Fit | None) -> str:
    """The model's terms; or, if pandas would cut them short, how they differ from `smaller`'s."""
    prefix = "" if isinstance(fit, CoxFit) else f"{fit.distribution}: "
    label = prefix + right_side(fit.design)
    if smaller is None or len(label) <= _LONGEST_LABEL:
        return label
    now, before = ([term.text for term in one.design.formula.terms] for one in (fit, smaller))
    added = [f"+ {term}" for term in now if term not in before]
    removed = [f"- {term}" for term in before if term not in now]
    return " ".join([f"{prefix}...", *added, *removed])


def _check_fit(caller: str, fit: object) -> None:
    if not isinstance(fit, CoxFit | ParametricFit):
        raise OptionError(
            f"{caller} takes fits from bc.coxph or bc.survreg, not a {type(fit).__name__}. "
            "A Bayesian fit has its Cox fit in .cox, and a stepwise search in .fit."
        )


def _check_not_robust(fit: Fit) -> None:
    if fit.robust:
        raise OptionError(
            "A likelihood-ratio test needs independent, equally sampled rows, and this fit has "
            'robust errors. Use bc.drop_terms(fit, test="wald").'
        )
