"""The keys of a study file, which are the keywords of the functions that it calls."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from bayescox.bayes.fitting import fit
from bayescox.errors import OptionError, listing, suggestion

# These come from the caller, or are the same for the whole study.
_SUPPLIED = ("fit", "data", "executor", "progress", "level")


def keywords(function: Callable[..., Any]) -> tuple[str, ...]:
    """The arguments of `function` that a study may state."""
    return tuple(key for key in inspect.signature(function).parameters if key not in _SUPPLIED)


FIT_KEYS = keywords(fit)
FILE_KEYS = ("decimal", "sheet", "labels")
TEXT_KEYS = ("title", "description", "data", "obtain", "term", "groups", "time_unit")
CHECK_KEYS = ("level", "proportional_hazards", "sensitivity")
KEYS = (*TEXT_KEYS, *FILE_KEYS, "given", "columns", *FIT_KEYS, *CHECK_KEYS)


def check_table(where: str, table: object, known: Collection[str]) -> dict[str, Any]:
    """The keys under a heading, once they are seen to be among those `known`."""
    if not isinstance(table, dict):
        raise OptionError(f"{where} must be a table of keys, not {table!r}.")
    for key in table:
        if key not in known:
            advice = f" If it is the study's own: {move_up([key])}" * (key in KEYS)
            raise OptionError(
                f"{where} has the unknown key {key!r}. {suggestion(key, known)}{advice}"
            )
    return dict(table)


def move_up(misplaced: Collection[str]) -> str:
    """The fix for keys that TOML gave to the heading above them."""
    return f"Move {listing(misplaced)} above the first [heading]."
