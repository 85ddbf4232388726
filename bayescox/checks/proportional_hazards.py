"""Whether each hazard ratio is constant, how it changes if not, and whether that matters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayescox.bayes.bayes_fit import BayesFit, check_bayes_fit
from bayescox.bayes.draws import median_and_interval, pooled
from bayescox.bayes.fitting import fit_problem
from bayescox.checks.evidence import FALSE_ALARMS, Evidence, weigh_evidence
from bayescox.data.design import Design
from bayescox.data.encoding import EncodedTerm
from bayescox.data.time_forms import TimeForm
from bayescox.display import Block, Printable, format_level, format_ratios
from bayescox.errors import OptionError, check_level, check_number, warn

VARIES = "varies"
TRIVIAL = "varies, but too little to matter"
CONSTANT = "constant within the margin"
UNCLEAR = "too few events to tell"
MAX_COLUMNS = 150
_CONFIDENT = 0.9
# A check needs fewer draws than a published hazard ratio does.
_DRAWS = 2_400


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalHazardsCheck(Printable):
    """What `check_ph` found.

    `table` has a row for each term, and `by_coefficient` one for each of their columns.
    `smooth_fit` is the refit in which every hazard ratio may change; `curves` come from it.
    """

    fit: BayesFit
    smooth_fit: BayesFit
    table: pd.DataFrame
    by_coefficient: pd.DataFrame
    margin: float
    level: float

    @property
    def curves(self) -> pd.DataFrame:
        """Each hazard ratio over time, as `BayesFit.hazard_ratio_over_time` gives it."""
        return self.smooth_fit.hazard_ratio_over_time(self.level)

    @property
    def suggested_formula(self) -> str:
        """The fitted formula, with `tv()` around each main effect that varies enough to matter."""
        formula, verdicts = self.fit.design.formula, self.table["verdict"]
        terms = [
            replace(term, form=TimeForm("smooth"))
            if verdicts[term.name] == VARIES
            and len(term.variables) == 1
            and term.form == TimeForm()
            else term
            for term in formula.terms
        ]
        return str(formula.with_terms(terms))

    @property
    def reading(self) -> str:
        """The verdicts in plain words, and what to fit next."""
        return " ".join(self.paragraphs())

    def paragraphs(self) -> list[str]:
        """The `reading`, a paragraph for each term."""
        paragraphs = [self._sentence(str(name), row) for name, row in self.table.iterrows()]
        if self.suggested_formula != str(self.fit.design.formula):
            paragraphs.append(f"Fit next: {self.suggested_formula}")
        return paragraphs

    def _sentence(self, name: str, row: pd.Series) -> str:
        if row["verdict"] == VARIES:
            return self._how_it_varies(name, row)
        finding = {
            TRIVIAL: "changes, but stays",
            CONSTANT: "shows no change, and stays",
            UNCLEAR: "shows no clear change, but is too uncertain to say that it stays",
        }[row["verdict"]]
        problem = self.smooth_fit.problem
        is_contrast = problem.orthogonal.is_contrast[
            problem.design.names.get_loc(row["coefficient"])
        ]
        sentence = (
            f"The hazard ratio of {name!r}{'' if is_contrast else ', per SD,'} {finding} within a "
            f"factor of {self.margin:g} of its average."
        )
        if row["schoenfeld_p"] < FALSE_ALARMS and not row["bayes_flag"]:
            sentence += (
                " Its Schoenfeld test does find a trend; that test looks for nothing else, and "
                "assumes that the other terms are constant."
            )
        return sentence

    def _how_it_varies(self, name: str, row: pd.Series) -> str:
        curves = self.curves
        curve = curves["hr"][curves["coefficient"] == row["coefficient"]]
        low, high, early, late = curve.min(), curve.max(), row["hr_early"], row["hr_late"]
        one_way = abs(np.log(late / early)) > np.log(high / low) / 3
        sentence = (
            f"The hazard ratio of {row['coefficient']!r} "
            f"{'changes' if one_way else 'rises and falls'} over time, between {low:#.3g} and "
            f"{high:#.3g}: it averages {early:#.3g} over the first third of the events and "
            f"{late:#.3g} over the last."
        )
        if (by_chance := 1 - (1 - row["bayes_p"]) ** len(self.table)) > FALSE_ALARMS:
            sentence += (
                f" Take that with care: among {len(self.table)} constant terms, one would look "
                f"like this about {by_chance:.0%} of the time."
            )
        variable, *others = self.fit.design.formula.term(name).variables
        if others:
            return f"{sentence} An interaction takes no tv(), so give it a column of its own first."
        if self.fit.design.encoding.codings[variable].levels is not None:
            return (
                f"{sentence} tv() estimates that change. strata({variable.text}) allows for it "
                "too, but gives no hazard ratio, so it suits a covariate and not the exposure."
            )
        return sentence

    def _describe(self) -> tuple[str, Sequence[Block]]:
        tests = self.table[
            ["schoenfeld_p", "bayes_p", "prob_varying", "prob_within_margin", "verdict"]
        ]
        ratios = pd.DataFrame(index=self.by_coefficient.index)
        for when in ("early", "late"):
            heading = f"{when} HR ({format_level(self.level)})"
            ratios[heading] = format_ratios(self.by_coefficient, f"{when}_", f"hr_{when}")
        blocks: list[Block] = [self.fit.design.facts(), tests, ratios, *self.paragraphs()]
        return "Are hazards proportional?", [*blocks, *self.smooth_fit.health.problems]


def check_ph(
    fit: BayesFit,
    *,
    margin: float = 1.25,
    level: float = 0.95,
    transform: str = "km",
    progress: bool = True,
) -> ProportionalHazardsCheck:
    """Check each term's hazard ratio for change over time, the Bayesian and the classical way.

    The model is refitted with a random walk in every coefficient. The `table` has, by term:

    - `schoenfeld_p`: the score test for a trend over time on the scale `transform`;
    - `prob_varying`: the posterior probability of a walk against a constant, from even odds;
    - `bayes_p`, and `bayes_flag` when it is below 0.05: how often a constant effect would give
      evidence so strong, whether or not the other terms vary;
    - `hr_early` and `hr_late`, with intervals: the average over the first and last third of the
      events, for the `coefficient` of the term that changes most;
    - `prob_within_margin`: the probability that the hazard ratio, per SD or per contrast, always
      stays within the factor `margin` of its average;
    - `verdict`: what the flag and that probability (at least 0.9, or not) say together.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.fit("Surv(time, status) ~ karno + trt", bc.datasets.load("veteran"), seed=1)
    >>> check = check_ph(fit)
    >>> check.table.loc["karno", "verdict"]
    'varies'
    """
    check_bayes_fit(fit)
    check_level(level)
    margin = check_number("margin", margin, above=1)
    if not 0 < len(fit.design.names) <= MAX_COLUMNS:
        raise OptionError(f"check_ph needs a model with 1 to {MAX_COLUMNS} coefficients.")
    problem = fit.problem.on(with_smooth_terms(fit.design))
    schoenfeld = problem.cox.schoenfeld_test(transform)["p"]
    evidence = weigh_evidence(problem)
    draws = min(fit.settings.draws, _DRAWS // fit.settings.chains)
    smooth_fit = fit_problem(problem, replace(fit.settings, draws=draws), progress)
    for problem_found in smooth_fit.health.problems:
        warn(problem_found)

    by_coefficient, largest = _describe_curves(smooth_fit, level)
    by_coefficient["prob_within_margin"] = (largest < np.log(margin)).mean(axis=0)
    rows = {
        term.term.name: {"schoenfeld_p": schoenfeld[term.term.name]}
        | _judge(term, evidence[term.term.name], by_coefficient, largest, margin)
        for term in problem.design.encoding.terms
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")
    return ProportionalHazardsCheck(fit, smooth_fit, table, by_coefficient, margin, level)


def with_smooth_terms(design: Design) -> Design:
    """The same rows and terms, with every effect a random walk over time."""
    terms = [replace(term, form=TimeForm("smooth")) for term in design.formula.terms]
    return design.with_formula(design.formula.with_terms(terms))


def _describe_curves(smooth_fit: BayesFit, level: float) -> tuple[pd.DataFrame, np.ndarray]:
    """Early and late hazard ratios, and each draw's largest distance from the average effect."""
    problem, curves = smooth_fit.problem, pooled(smooth_fit.idata, "beta_t")
    passed = np.cumsum(np.append(0, problem.likelihood.varying.event_share))
    columns: dict[str, np.ndarray] = {}
    for when, third in (("early", (0, 1 / 3)), ("late", (2 / 3, 1))):
        average = curves @ (3 * np.diff(np.clip(passed, *third)))
        with np.errstate(over="ignore"):
            ratios = np.exp(median_and_interval(average, level))
        columns |= dict(zip((f"hr_{when}", f"{when}_lower", f"{when}_upper"), ratios, strict=True))
    change = curves - pooled(smooth_fit.idata, "beta")[:, :, None]
    return pd.DataFrame(columns, problem.design.names), np.abs(change).max(axis=2) * problem.tv_unit


def _judge(
    term: EncodedTerm,
    evidence: Evidence,
    by_coefficient: pd.DataFrame,
    largest: np.ndarray,
    margin: float,
) -> dict[str, object]:
    largest = largest[:, term.coefficients]
    within = np.mean(largest.max(axis=1) < np.log(margin))
    shown = by_coefficient.iloc[term.coefficients].iloc[largest.mean(axis=0).argmax()]
    verdicts = (TRIVIAL, VARIES) if evidence.flagged else (CONSTANT, UNCLEAR)
    return {
        "bayes_flag": evidence.flagged,
        "prob_varying": evidence.prob_varying,
        "hr_early": shown["hr_early"],
        "hr_late": shown["hr_late"],
        "verdict": verdicts[0] if within >= _CONFIDENT else verdicts[1],
        "bayes_p": evidence.p,
        "prob_within_margin": within,
        "coefficient": shown.name,
        **shown.filter(regex="lower|upper"),
    }
