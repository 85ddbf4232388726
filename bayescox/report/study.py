"""A study: an analysis stated as data, in a TOML file or on the command line."""

import ast
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayescox import datasets
from bayescox.data import typed_files, workbooks
from bayescox.data.columns import as_pandas, column_names, select_columns
from bayescox.data.evaluation import Scope
from bayescox.data.extra_columns import evaluate, read_expression
from bayescox.data.files import DECIMAL_MARKS, as_path, read_numbered_rows, read_text
from bayescox.data.formula import parse_formula
from bayescox.data.outcome import check_no_missing_as_text
from bayescox.data.prediction_times import one_given
from bayescox.data.syntax import Expression
from bayescox.errors import DataError, OptionError, check_choice, check_level, suggestion
from bayescox.report.keys import FILE_KEYS, FIT_KEYS, KEYS, TEXT_KEYS, check_table, move_up
from bayescox.report.study_checks import (
    DEFAULT_STUDIES,
    Options,
    read_ph_options,
    read_sensitivity,
)
from bayescox.report.study_priors import read_priors


@dataclass(frozen=True, eq=False)
class Source:
    """Where a study's table comes from: a file, the name of a bundled set, or a frame."""

    place: Path | str | pd.DataFrame
    options: Options
    obtain: str | None
    about: datasets.Description | None

    @property
    def name(self) -> str:
        """The data as a report names them; the folder is no business of its readers."""
        if isinstance(self.place, str):
            return f"{self.place} (bundled)"
        return self.place.name if isinstance(self.place, Path) else "the table supplied"

    def load(self) -> pd.DataFrame:
        if isinstance(self.place, str):
            return datasets.load(self.place)
        if isinstance(self.place, pd.DataFrame):
            return self.place
        if self.obtain and not os.path.exists(self.place):  # noqa: PTH110 (as in _locate)
            raise DataError(
                f"There is no file {self.place}. {' '.join(self.obtain.split())} Then name it "
                "with --data, or with data= in Python."
            )
        return read_numbered_rows(self.place, **self.options)


@dataclass(frozen=True, eq=False)
class Study:
    """The keys of a study file, checked. `options` are the keywords of `bc.fit`."""

    title: str
    description: str | None
    source: Source
    columns: Mapping[str, Expression]
    formula: str
    options: Options
    term: str | None
    groups: Expression | None
    given: float | None
    time_unit: str | None
    level: float
    proportional_hazards: Options | None
    sensitivity: Mapping[str, Options]

    def load_data(self) -> pd.DataFrame:
        """The table, with the columns that the study calculates."""
        data = self.source.load().copy(deep=False)
        for name, expression in self.columns.items():
            if not expression.columns:
                raise OptionError(f"In [columns], {expression.text!r} uses no column of the data.")
            if name in parse_formula(self.formula).event.columns:
                check_no_missing_as_text(expression, select_columns(data, expression.columns))
            column = evaluate(expression, data, Scope.values)
            data[name] = (column.astype("boolean") if column.dtype == object else column).array
        return data


def open_study(source: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Study:
    """The study in a `.toml` file, or the study of the data `source`.

    `overrides` replace a file's keys. A relative path is taken from the study's folder if the
    file gives it, and from the current folder if `overrides` does.
    """
    path, overrides = as_path(source), dict(overrides or {})
    if path.suffix.lower() == ".toml":
        keys = _read_toml(path)
    elif "data" in overrides:
        raise OptionError(f"--data replaces the data of a study, and {source} is not a .toml file.")
    else:
        keys, overrides = {}, overrides | {"data": str(source)}
    folder = path.parent
    if "data" in overrides:
        folder, keys = Path(), _suited_to(overrides["data"], keys)
    keys = check_table(str(source), keys | overrides, KEYS)
    if "data" not in keys:
        raise OptionError(f'{source} names no data. Add data = "file.csv", or give --data.')
    data = _open_source(keys, folder)
    if "formula" not in keys:
        example = data.about.formula if data.about else "Surv(time, status == 2) ~ age + sex"
        raise OptionError(f'{source} needs a formula, such as --formula "{example}".')
    options = {key: keys[key] for key in FIT_KEYS if key in keys}
    if "priors" in options:
        options["priors"] = read_priors(options["priors"])
    check_level(level := keys.get("level", 0.95))
    return Study(
        title=keys.get("title", data.about.title if data.about else f"Survival in {data.name}"),
        description=keys.get("description"),
        source=data,
        columns=_read_columns(keys.get("columns", {})),
        formula=options.pop("formula"),
        options=options,
        term=keys.get("term"),
        groups=_read_groups(keys["groups"]) if "groups" in keys else None,
        given=one_given(keys["given"]) if "given" in keys else None,
        time_unit=keys.get("time_unit"),
        level=level,
        proportional_hazards=read_ph_options(keys.get("proportional_hazards", True)),
        sensitivity=read_sensitivity(keys.get("sensitivity", DEFAULT_STUDIES)),
    )


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        keys = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise OptionError(
            f"{path} is not valid TOML: {error}. Text needs quotes; use 'single' ones around a "
            "Windows path, or around a formula that has double ones."
        ) from None
    for key in (*TEXT_KEYS, "formula", "sheet"):
        if not isinstance(keys.get(key, ""), str):
            raise OptionError(f"{key} in {path} must be text in quotes, not {keys[key]!r}.")
    return keys


def _suited_to(data: object, keys: Mapping[str, Any]) -> dict[str, Any]:
    """A study's keys, less those for a kind of file that the data in place of its own are not."""
    suffix = Path(data).suffix.lower() if isinstance(data, str | os.PathLike) else ""
    suits = {"sheet": suffix in workbooks.KINDS, "labels": suffix in typed_files.LABELLED}
    return {key: value for key, value in keys.items() if suits.get(key, True)}


def _open_source(keys: Mapping[str, Any], folder: Path) -> Source:
    place = _locate(keys["data"], folder)
    options = {key: keys[key] for key in FILE_KEYS if key in keys}
    if "decimal" in options:
        check_choice("decimal", options["decimal"], DECIMAL_MARKS)
    if not isinstance(place, Path) and (unused := [key for key in options if key != "decimal"]):
        raise OptionError(f"{unused[0]} is for reading a file, and these data are not one.")
    about = datasets.describe(place) if isinstance(place, str) else None
    return Source(place, options, keys.get("obtain"), about)


def _locate(data: Any, folder: Path) -> Path | str | pd.DataFrame:
    if not isinstance(data, str | os.PathLike):
        column_names(data)
        return as_pandas(data)
    if isinstance(data, str) and data in datasets.names():
        return data
    path = folder / as_path(data)
    if not (path.suffix or os.path.exists(path)):  # noqa: PTH110 (Path's raises for a bad name)
        choices = suggestion(data, datasets.names())
        raise DataError(f"{str(data)!r} is neither a file nor a bundled set. {choices}")
    return path


def _read_groups(text: str) -> Expression:
    groups = read_expression("groups", text, "age > 70")
    if isinstance(groups.tree, ast.BinOp) or not groups.columns:
        raise OptionError(
            f'groups is one column, factor or comparison, such as "age > 70"; not {text!r}.'
        )
    return groups


def _read_columns(table: object) -> dict[str, Expression]:
    if not isinstance(table, dict):
        raise OptionError('columns must be a table, such as [columns] and then old = "age > 70".')
    if misplaced := [key for key in table if key in KEYS]:
        raise OptionError(f"{move_up(misplaced)} A column cannot have the name of a study's key.")
    return {name: read_expression(f"columns.{name}", v, "age > 70") for name, v in table.items()}
