"""How a scenario's terms differ from the fit's, so that only like is compared with like."""

import numpy as np

from bayescox.data.design import Design
from bayescox.data.formula import Formula, Term, variable_name
from bayescox.errors import listing


def terms_lost(before: Formula, after: Formula) -> str:
    """In words, what a subset did to the terms."""
    gone = [term.name for term in before.terms if term not in after.terms]
    if new := [term.name for term in after.terms if term not in before.terms]:
        return f"In these rows {listing(gone)} come down to {listing(new)}."
    return f"Left out, being constant in these rows: {listing(gone)}." * bool(gone)


def with_other_meanings(before: Design, after: Design, left_out: np.ndarray | None) -> list[str]:
    """The coefficients that keep their name but not their meaning.

    A level is against its factor's reference, and a main effect is for the reference, or the
    value 0, of whatever it interacts with.
    """
    was, now = _references(before), _references(after)
    recoded = {name for name in was.keys() & now.keys() if was[name] != now[name]}
    old, new = ({_parts(term) for term in design.formula.terms} for design in (before, after))
    moved = [whole for whole in new if whole & recoded]
    changed = new - old
    if left_out is not None:
        lost = [t for t in before.encoding.terms if _parts(t.term) not in new]
        acting = (t for t in lost if np.delete(before.x[:, t.coefficients], left_out, 0).any())
        changed = {_parts(t.term) for t in acting}

    def has_moved(parts: frozenset[str]) -> bool:
        return any(parts <= whole for whole in moved) or (
            parts in old and any(parts < whole for whole in changed)
        )

    return [name for t in after.encoding.terms if has_moved(_parts(t.term)) for name in t.names]


def _parts(term: Term) -> frozenset[str]:
    return frozenset(map(variable_name, term.variables))


def _references(design: Design) -> dict[str, str]:
    codings = design.encoding.codings.items()
    return {variable_name(v): c.labels[0] for v, c in codings if c.levels is not None}
