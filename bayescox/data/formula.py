"""A survival formula, parsed: its outcome, terms, strata, offsets and cluster."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from bayescox.data.columns import check_present
from bayescox.data.syntax import Expression, Token, nesting, parse_expression, tokenize
from bayescox.data.time_forms import TimeForm, parse_tv
from bayescox.errors import FormulaError, suggestion

MAX_FORMULA_LENGTH = 20_000
MAX_NESTING = 20
MAX_TERMS = 500
MAX_INTERACTION = 10
_MAX_PRODUCTS = 50_000
FACTOR_CALLS = ("factor", "as.factor", "C", "relevel")
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!=", "%in%"}
_TOO_MANY_TERMS = f"The formula has more than {MAX_TERMS} terms."
_EXAMPLE = "Surv(time, status == 2) ~ age + factor(sex)"


def variable_name(variable: Expression) -> str:
    """The name that tables give a variable: `factor(sex)` is just `sex`."""
    if variable.function in (*FACTOR_CALLS, "strata"):
        inner, _ = variable.arguments()
        inner = inner if variable.function == "strata" else inner[:1]
        return ", ".join(map(variable_name, inner)) or variable.label
    return variable.label


@dataclass(frozen=True)
class Term:
    """A covariate, or an interaction of several, and how its effect changes over time."""

    variables: tuple[Expression, ...]
    form: TimeForm = field(default_factory=TimeForm)

    @cached_property
    def name(self) -> str:
        return ":".join(map(variable_name, self.variables))

    @property
    def text(self) -> str:
        """The term as a formula spells it."""
        return self.form.around(":".join(variable.text for variable in self.variables))

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset(column for variable in self.variables for column in variable.columns)

    @property
    def spellings(self) -> tuple[str, ...]:
        """What a user may call it: its name, or its text with or without any `tv()`."""
        return self.name, self.text, Term(self.variables).text

    def is_within(self, other: "Term") -> bool:
        """Whether `other` is an interaction that has this term as a part."""
        return set(self.variables) < set(other.variables)


@dataclass(frozen=True)
class Formula:
    """The parts of a formula. `str()` gives text that parses back to the same model.

    `written` is the user's own text, also in a formula that was derived from theirs.
    """

    start: Expression | None
    stop: Expression
    event: Expression
    terms: tuple[Term, ...] = ()
    strata: tuple[Expression, ...] = ()
    offsets: tuple[Expression, ...] = ()
    cluster: Expression | None = None
    written: str = field(default="", compare=False)

    @property
    def outcome(self) -> list[Expression]:
        return [part for part in (self.start, self.stop, self.event) if part is not None]

    @property
    def predictor_columns(self) -> list[str]:
        """The columns that a prediction for new rows needs."""
        variables = [variable for term in self.terms for variable in term.variables]
        return _columns_of([*variables, *self.strata, *self.offsets])

    @cached_property
    def columns(self) -> list[str]:
        """Every column that the formula reads."""
        cluster = _columns_of([self.cluster] if self.cluster else [])
        return list(dict.fromkeys([*_columns_of(self.outcome), *self.predictor_columns, *cluster]))

    def term(self, name: str) -> Term:
        """The term with this name or spelling."""
        for term in self.terms:
            if str(name).replace(" ", "") in (s.replace(" ", "") for s in term.spellings):
                return term
        names = [term.name for term in self.terms]
        raise FormulaError(f"The formula has no term {name!r}. {suggestion(name, names)}")

    def with_terms(self, terms: Iterable[Term]) -> "Formula":
        """The same formula with other terms; main effects come first, as in R."""
        return replace(self, terms=tuple(sorted(terms, key=lambda term: len(term.variables))))

    def __str__(self) -> str:
        right = [term.text for term in self.terms]
        right += [f"strata({', '.join(part.text for part in self.strata)})"] * bool(self.strata)
        right += [f"offset({part.text})" for part in self.offsets]
        right += [f"cluster({self.cluster.text})"] if self.cluster else []
        return f"Surv({', '.join(part.text for part in self.outcome)}) ~ {' + '.join(right) or 1}"


def _columns_of(expressions: Iterable[Expression]) -> list[str]:
    return list(dict.fromkeys(column for part in expressions for column in part.columns))


def parse_formula(text: str, columns: Sequence[str] = (), aside: Sequence[str] = ()) -> Formula:
    """Read a formula. A `.` stands for the `columns` with no other role, here or `aside`."""
    if not isinstance(text, str):
        raise FormulaError(f"The formula must be text, such as {_EXAMPLE!r}; it comes first.")
    if len(text) > MAX_FORMULA_LENGTH:
        raise FormulaError(f"The formula is longer than {MAX_FORMULA_LENGTH:,} characters.")
    return _parse(text, tuple(columns), tuple(map(str, aside)))


@lru_cache(maxsize=256)
def _parse(text: str, columns: tuple[str, ...], aside: tuple[str, ...]) -> Formula:
    tokens = tokenize(text)
    _check_brackets(tokens)
    tildes = [place for place, token in enumerate(tokens) if token.text == "~"]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise FormulaError(
            f"A formula has an outcome, one ~, and covariates (or 1 for none): {_EXAMPLE}."
        )
    formula = _parse_outcome(parse_expression(text, tokens[: tildes[0]]))
    parts = _split_variables(text, tokens[tildes[0] + 1 :])
    if columns and "." in parts:
        # After `. - typo`, the column that was meant would silently stay in.
        check_present([p.column for p in parts if isinstance(p, Expression) and p.column], columns)
    for variables in _expand(_fill_dot(parts, formula, [c for c in columns if c not in aside])):
        formula = _add_term(formula, variables)
    # R's habit is x + tt(x); here tv(x) already holds the constant part.
    varying = {term.variables for term in formula.terms if term.form != TimeForm()}
    formula = formula.with_terms(
        term for term in formula.terms if term.form != TimeForm() or term.variables not in varying
    )
    names = [term.name for term in formula.terms]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise FormulaError(f"The formula has {repeated[0]!r} in two forms. Keep one.")
    return replace(formula, written=text)


def _check_brackets(tokens: Sequence[Token]) -> None:
    depth = 0
    for token in tokens:
        depth += nesting(token)
        if depth > MAX_NESTING:
            raise FormulaError(f"The formula nests brackets more than {MAX_NESTING} deep.")
        if depth < 0 or (depth and token.text == "~"):
            break
    if depth:
        raise FormulaError("The brackets of the formula do not match.")


def _parse_outcome(call: Expression) -> Formula:
    if call.function == "Surv":
        parts, named = call.arguments()
        roles = ("time", "time2", "event") if len(parts) + len(named) > 2 else ("time", "event")
        if len(parts) + len(named) == len(roles) and set(named) <= set(roles):
            parts = [named[role] if role in named else parts.pop(0) for role in roles]
            return Formula(parts[0] if len(parts) == 3 else None, parts[-2], parts[-1])
    raise FormulaError(
        f"The outcome must be Surv(time, event) or Surv(start, stop, event), not {call.text!r}."
    )


def _split_variables(text: str, tokens: Sequence[Token]) -> list[Expression | str]:
    """The right-hand side as its variables and the operators between them."""
    parts: list[Expression | str] = []
    place = 0
    while place < len(tokens):
        token, end = tokens[place], place + 1
        if token.kind == "name" and token.text != ".":
            if end < len(tokens) and tokens[end].text == "(":
                end, _ = _bracket(tokens, end)
            parts.append(parse_expression(text, tokens[place:end]))
        elif token.text == "(" and _COMPARISONS & (bracket := _bracket(tokens, place))[1]:
            end = bracket[0]
            parts.append(parse_expression(text, tokens[place:end]))
        elif token.text.isdecimal() or token.text in (*"+-*/:^().", "**"):
            parts.append(token.text)
        else:
            raise FormulaError(
                f"{token.text!r} cannot stand between terms. Put a calculation inside I(), "
                "as in I(age > 60), and a column name with unusual characters in `back-ticks`."
            )
        place = end
    return parts


def _bracket(tokens: Sequence[Token], opening: int) -> tuple[int, set[str]]:
    """Where the bracket at `opening` ends, and the tokens directly inside it."""
    depth, end, inside = 1, opening + 1, set()
    while depth:
        if depth == 1:
            inside.add(tokens[end].text)
        depth += nesting(tokens[end])
        end += 1
    return end, inside


def _fill_dot(
    parts: list[Expression | str], formula: Formula, columns: Sequence[str]
) -> list[Expression | str]:
    if "." not in parts:
        return parts
    if parts.count(".") * len(columns) > MAX_FORMULA_LENGTH:
        raise FormulaError(_TOO_MANY_TERMS)
    roles = (*FACTOR_CALLS, "strata", "offset", "cluster", "tv")
    assigned = [part for part in parts if isinstance(part, Expression) and part.function in roles]
    taken = _columns_of([*formula.outcome, *assigned])
    rest = [Expression.of_column(name) for name in columns if name not in taken]
    # A column that is named only as a factor, perhaps in an interaction, enters as that factor.
    factors = [part for part in assigned if part.function in FACTOR_CALLS]
    others = [part for part in parts if isinstance(part, Expression) and part not in factors]
    free = set(columns) - set(_columns_of([*formula.outcome, *others]))
    rest += [part for part in factors if free.issuperset(part.columns)]
    dot = ["(", "1", *(part for column in rest for part in ("+", column)), "-", "1", ")"]
    return [piece for part in parts for piece in (dot if part == "." else [part])]


def _expand(parts: list[Expression | str]) -> list[tuple[Expression, ...]]:
    """The variables of each term, once formulaic has multiplied out the operators."""
    if len(parts) > 3 * MAX_TERMS:
        raise FormulaError(_TOO_MANY_TERMS)
    variables = list(dict.fromkeys(part for part in parts if isinstance(part, Expression)))
    alias = {variable: f"v{place}" for place, variable in enumerate(variables)}
    algebra = " ".join(alias[part] if isinstance(part, Expression) else part for part in parts)
    parser = DefaultFormulaParser(include_intercept=False)
    try:
        _count_products(parser.get_ast(algebra), variables)
        expanded: Any = parser.get_terms(algebra)
    except FormulaicError:
        raise FormulaError(
            "Cannot read the right side of the formula. Join terms with + - * : or /, put "
            "arithmetic inside I(), and put a column name with spaces in `back-ticks`."
        ) from None
    terms = [[factor.expr for factor in term.factors] for term in expanded.root]
    terms = [term for term in terms if term != ["1"]]
    if len(terms) > MAX_TERMS:
        raise FormulaError(_TOO_MANY_TERMS)
    if any(name.isdecimal() for term in terms for name in term):
        raise FormulaError("A number is not a term. Put arithmetic inside I(), as in I(age / 10).")
    return [tuple(variables[i] for i in sorted(int(name[1:]) for name in term)) for term in terms]


def _count_products(root: Any, variables: Sequence[Expression]) -> None:
    """Refuse, before it is multiplied out, a formula that would not finish or means nothing."""
    nodes = [root]
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    size: dict[int, float] = {}
    order: dict[int, float] = {}
    for node in reversed(nodes):
        sizes = [size[id(arg)] for arg in getattr(node, "args", ())]
        orders = [order[id(arg)] for arg in getattr(node, "args", ())]
        symbol = node.operator.symbol if sizes else "+"
        order[id(node)] = sum(orders) if symbol in ("*", ":", "/") else max(orders, default=1)
        if min(order[id(node)], len(variables)) > MAX_INTERACTION:
            raise FormulaError(f"An interaction can have up to {MAX_INTERACTION} variables.")
        if symbol in ("^", "**"):
            base, power = (str(getattr(arg, "token", "")) for arg in node.args)
            if base.startswith("v"):
                name = variables[int(base[1:])].text
                raise FormulaError(
                    f"Between terms ^ means crossing, so {name}^{power} is just {name}. "
                    f"Write I({name}^{power}) for the power."
                )
            count = max(sizes[0], 2) ** min(float(power), 20) if power.isdecimal() else 1
        elif symbol == ":":
            count = math.prod(sizes)
        else:
            count = sum(sizes) + (math.prod(sizes) if symbol == "*" else not sizes)
        size[id(node)] = count
        if count > _MAX_PRODUCTS:
            raise FormulaError(f"The formula multiplies out to more than {MAX_TERMS} terms.")


def _add_term(formula: Formula, variables: tuple[Expression, ...]) -> Formula:
    calls = [variable.function for variable in variables]
    if len(variables) > 1:
        for call in {"offset", "cluster", "tv"}.intersection(calls):
            raise FormulaError(f"{call}() cannot be part of an interaction.")
        for variable in variables:
            if variable.function == "strata":
                formula = _add_role(formula, variable)
        if set(calls) == {"strata"}:
            return formula
    elif calls == ["tv"]:
        inner, form = parse_tv(variables[0])
        if not _is_one_covariate(inner):
            raise FormulaError(
                f"{variables[0].text!r} must hold one covariate. Give each its own tv(), and put "
                "a calculation inside I()."
            )
        return replace(formula, terms=(*formula.terms, Term((inner,), form)))
    elif calls[0] in ("strata", "offset", "cluster"):
        return _add_role(formula, variables[0])
    return replace(formula, terms=(*formula.terms, Term(variables)))


def _is_one_covariate(inner: Expression) -> bool:
    """Whether `inner` could stand as a term without the tv() around it."""
    try:
        parts = _split_variables(inner.text, tokenize(inner.text))
    except FormulaError:
        return False
    return len(parts) == 1 and inner.function not in ("strata", "offset", "cluster", "tv")


def _add_role(formula: Formula, call: Expression) -> Formula:
    inner, named = call.arguments()
    if call.function == "strata" and inner and not named:
        return replace(formula, strata=tuple(dict.fromkeys([*formula.strata, *inner])))
    if len(inner) != 1 or named:
        raise FormulaError(f"{call.text!r} must have just a column, or a calculation, inside it.")
    if call.function == "offset":
        return replace(formula, offsets=(*formula.offsets, inner[0]))
    if formula.cluster is not None:
        raise FormulaError("A formula can have only one cluster().")
    return replace(formula, cluster=inner[0])
