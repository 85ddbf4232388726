"""A categorical term as strata: are its hazards proportional, and does it matter to the rest?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayescox.bayes.bayes_fit import BayesFit, check_bayes_fit
from bayescox.bayes.fitting import fit_problem
from bayescox.checks.baseline_ratios import Pair, baseline_ratios
from bayescox.classical.no_interaction import no_interaction_test
from bayescox.data.design import Design
from bayescox.data.evaluation import Scope
from bayescox.data.formula import Formula, Term, variable_name
from bayescox.data.groups import group_rows
from bayescox.data.syntax import Expression, parse_expression, tokenize
from bayescox.display import Block, Printable, format_level, format_p, format_ratio, format_ratios
from bayescox.errors import DataError, FormulaError, check_level, listing, suggestion, warn

MAX_LEVELS = 30
NOTABLE_SHIFT = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class StrataCheck(Printable):
    """What `check_strata` found, with the `stratified` and `unstratified` fits behind it.

    - `table`: `within level reference time log_ratio lower upper band_lower band_upper`, the log
      ratio of cumulative baseline hazards. `within` names the model's other strata, or is "all".
    - `changes`: for each curve, the ratio at an `early` and a `late` time, the `change` between
      them with `lower upper`, and `p` for the curve being flat. `flat_p` is for all at once.
    - `shifts`: each other coefficient's `hr lower upper`, the same as `stratified_hr` and so on,
      and the `shift` of its log in unstratified posterior SDs.
    - `interaction`: `chisq df p` for each term, then `GLOBAL`, having one effect in all strata.
    """

    term: str
    level: float
    stratified: BayesFit
    unstratified: BayesFit
    table: pd.DataFrame
    changes: pd.DataFrame
    flat_p: float
    shifts: pd.DataFrame
    interaction: pd.DataFrame

    @property
    def reading(self) -> str:
        """In words, whether the hazards are proportional and what stratifying changes."""
        parts = [self._read_curves(), self._read_shifts(), self._read_interaction()]
        return " ".join(part for part in parts if part)

    def _read_curves(self) -> str:
        changes, rejected = self.changes, self.flat_p < 1 - self.level
        moved = changes[(changes["lower"] > 1) | (changes["upper"] < 1)]
        among = changes if rejected or moved.empty else moved
        row, p = among.loc[among["p"].idxmin()], format_p(self.flat_p)
        where = "" if row["within"] == "all" else f" in {row['within']!r}"
        course = (
            f"cumulative hazard ratio of {row['level']!r} to {row['reference']!r}{where} goes "
            f"from {row['ratio_early']:.3g} at time {row['early']:.4g} to {row['ratio_late']:.3g} "
            f"at {row['late']:.4g}, a factor of {format_ratio(*row[['change', 'lower', 'upper']])}."
        )
        if rejected:
            return f"The hazards of {self.term!r} are not proportional (p {p}): the {course}"
        if not moved.empty:
            return (
                f"Proportional hazards for {self.term!r} are in doubt. The test over all times and "
                f"levels does not reject them (p {p}), but the {course} That interval is for one "
                "comparison, and does not allow for the others."
            )
        return f"The data are compatible with proportional hazards for {self.term!r} (p {p}). " + (
            f"The {course}" if len(self.changes) == 1 else f"In the least flat curve, the {course}"
        )

    def _read_shifts(self) -> str:
        if self.shifts.empty:
            return ""
        size = self.shifts["shift"].abs()
        if size.max() < NOTABLE_SHIFT:
            return (
                f"Stratifying moves no other hazard ratio by more than {size.max():.2f} posterior "
                "SDs."
            )
        row = self.shifts.loc[size.idxmax()]
        return (
            f"Stratifying moves {listing(size.index[size >= NOTABLE_SHIFT])} by half a posterior "
            f"SD or more; {size.idxmax()!r} goes from {row['hr']:.4g} to "
            f"{row['stratified_hr']:.4g}."
        )

    def _read_interaction(self) -> str:
        if self.interaction.empty or np.isnan(p := self.interaction.loc["GLOBAL", "p"]):
            return ""
        if p >= 1 - self.level:
            return f"Nothing shows that other effects differ between its strata (p {format_p(p)})."
        return (
            f"Other effects differ between its strata (p {format_p(p)}), most clearly that of "
            f"{self.interaction['p'].iloc[:-1].idxmin()!r}: add their interaction, or fit the "
            "strata apart."
        )

    @property
    def cautions(self) -> list[str]:
        """What a reader must know about the two fits."""
        fits = {"stratified": self.stratified, "unstratified": self.unstratified}
        return [f"In the {name} fit: {note}" for name, fit in fits.items() for note in fit.cautions]

    def _describe(self) -> tuple[str, Sequence[Block]]:
        blocks: list[Block] = [
            self.stratified.design.facts(),
            "Ratio of cumulative baseline hazards, which proportional hazards keep constant:",
            self.changes.drop(columns=["within"] * (self.changes["within"] == "all").all().item()),
        ]
        if not self.shifts.empty:
            shown = pd.DataFrame(index=self.shifts.index)
            for prefix, heading in (("", "unstratified"), ("stratified_", "stratified")):
                title = f"{heading} HR ({format_level(self.level)})"
                shown[title] = format_ratios(self.shifts, prefix)
            blocks.append(shown.assign(shift=self.shifts["shift"]))
            blocks += ["Likelihood-ratio tests of one effect in all strata:", self.interaction]
        return f"Stratifying by {self.term}", [*blocks, self.reading, *self.cautions]


def check_strata(
    fit: BayesFit, term: str, *, level: float = 0.95, progress: bool = True
) -> StrataCheck:
    """Give each level of a term its own baseline hazard, and see what changes.

    Under proportional hazards the log ratio of two levels' cumulative baseline hazards is flat,
    at their log hazard ratio (Andersen 1982). The result has its posterior over time, how far
    the other hazard ratios move, and the Cox likelihood-ratio test of the stratified model's own
    assumption, that the other terms act alike in every stratum.

    `term` is a factor, a number with two values, or a variable that is already in `strata()`,
    which is then compared with the model that has it as a factor. The refit keeps the rows,
    priors, intervals, tie rule and seed.

    Examples
    --------
    >>> import bayescox as bc
    >>> fit = bc.fit("Surv(time, status == 2) ~ age + sex", bc.datasets.load("lung"), seed=1)
    >>> check = check_strata(fit, "sex")
    >>> check.interaction["df"].to_dict(), list(check.shifts.index)
    ({'age': 1, 'GLOBAL': 1}, ['age'])
    """
    check_bayes_fit(fit)
    check_level(level)
    variable, other_formula = _find(fit.design, term)
    name, already = variable_name(variable), variable in fit.design.formula.strata
    design = fit.design if already else fit.design.with_formula(other_formula)
    pairs, level_of = _pair_strata(design, variable)
    try:
        problem = fit.problem.on(design.with_formula(other_formula) if already else design)
    except DataError as error:
        role = "a factor" if already else "strata"
        raise DataError(f"The model cannot be fitted with {name!r} as {role}. {error}") from None
    refit = fit_problem(problem, fit.settings, progress)
    stratified, unstratified = (fit, refit) if already else (refit, fit)

    table, changes, flat_p = baseline_ratios(stratified, pairs, level)
    if table.empty:
        raise DataError(
            f"No two levels of {name!r} are followed together over more than one baseline "
            "interval with events, so their ratio has no course to check. Merge levels, or fit "
            "with more intervals."
        )
    if len(changes) < len(pairs):
        shown = set(zip(changes["within"], changes["level"], strict=True))
        lost = dict.fromkeys(p.level for p in pairs if (p.within, p.level) not in shown)
        warn(f"A curve is left out for {listing(lost)}: too few events overlap its reference's.")
    shifts = _shifts(unstratified, stratified, level)
    interaction = no_interaction_test(stratified.cox, level_of)
    for caution in refit.cautions:
        warn(f"In the refit: {caution}")
    return StrataCheck(
        name, level, stratified, unstratified, table, changes, flat_p, shifts, interaction
    )


def _find(design: Design, name: str) -> tuple[Expression, Formula]:
    """The variable that `name` means, and the formula with it moved into or out of the strata."""
    formula, key = design.formula, str(name).replace(" ", "")
    spellings = {
        spelling.replace(" ", ""): variable
        for variable in formula.strata
        for spelling in (variable_name(variable), variable.text, f"strata({variable.text})")
    }
    if key in spellings:
        variable = spellings[key]
        _check_alone(variable, formula)
        text = f"factor({variable.text})"
        inner = (
            variable if variable.function == "factor" else parse_expression(text, tokenize(text))
        )
        strata = tuple(other for other in formula.strata if other != variable)
        return variable, replace(formula, strata=strata).with_terms(
            [*formula.terms, Term((inner,))]
        )
    try:
        term = formula.term(name)
    except FormulaError:
        known = [*(term.name for term in formula.terms), *map(variable_name, formula.strata)]
        raise FormulaError(f"The model has no term {name!r}. {suggestion(name, known)}") from None
    if len(term.variables) > 1:
        raise FormulaError(f"{term.name!r} is an interaction. Name one categorical term.")
    [variable] = term.variables
    _check_alone(variable, formula)
    if design.encoding.codings[variable].levels is None:
        values = Scope(design.frame).values(variable)
        if values.ndim > 1 or len(np.unique(values)) > 2:
            raise FormulaError(
                f"{term.name!r} is a number with more than two values, so it cannot be strata. "
                "Fit it inside factor() or cut(), or check it with bc.check_ph."
            )
    terms = [other for other in formula.terms if other != term]
    return variable, replace(formula, strata=(*formula.strata, variable)).with_terms(terms)


def _check_alone(variable: Expression, formula: Formula) -> None:
    for term in formula.terms:
        parts = [variable_name(part) for part in term.variables]
        if len(parts) > 1 and variable_name(variable) in parts:
            raise FormulaError(
                f"{variable_name(variable)!r} is part of {term.name!r}, so its levels have no one "
                "ratio of baselines. Check the model without the interaction; the check tests it."
            )


def _pair_strata(design: Design, variable: Expression) -> tuple[list[Pair], np.ndarray]:
    """Each stratum with the first that shares its other variables, and each stratum's level."""
    scope, name = Scope(design.frame), variable_name(variable)
    _, rows = np.unique(design.stratum, return_index=True)
    levels = group_rows([variable], scope, limited=False)[rows]
    others = [other for other in design.formula.strata if other != variable]
    within = group_rows(others, scope, limited=False)[rows]
    if len(levels.categories) > MAX_LEVELS:
        raise DataError(
            f"{name!r} has {len(levels.categories):,} levels, and the limit is {MAX_LEVELS}. "
            "Merge the small ones."
        )
    pairs: list[Pair] = []
    references: dict[str, int] = {}
    for stratum in np.lexsort((levels.codes, within.codes)).tolist():
        if (first := references.setdefault(within[stratum], stratum)) != stratum:
            pairs.append(Pair(within[stratum], levels[stratum], levels[first], (stratum, first)))
    if not pairs:
        raise DataError(f"{name!r} has one value in each of the other strata: nothing to compare.")
    return pairs, levels.codes


def _shifts(unstratified: BayesFit, stratified: BayesFit, level: float) -> pd.DataFrame:
    after = stratified.summary(level)
    before, ratios = unstratified.summary(level).loc[after.index], ["hr", "lower", "upper"]
    table = before[ratios].join(after[ratios].add_prefix("stratified_"))
    return table.assign(shift=(after["coef"] - before["coef"]) / before["sd"])
