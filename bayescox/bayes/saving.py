"""A fit as one netCDF file.

The file has the groups of `fit.idata` and the group `bayescox`, whose attribute `record` is JSON.
After the netCDF data comes one line, which other readers ignore, with the format's version and a
checksum: the HDF5 library can crash or hang on a damaged file, so it is never handed one.
"""

import hashlib
import io
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from bayescox.bayes.approximation import approximate
from bayescox.bayes.bayes_fit import BayesFit
from bayescox.bayes.health import Health
from bayescox.bayes.sampling import Settings
from bayescox.bayes.saved_problem import restore_problem, store_problem
from bayescox.data.files import as_path, read_bytes
from bayescox.errors import DataError, OptionError

FORMAT = 1
_GROUP = "bayescox"
_SETTINGS = ("draws", "chains", "seed", "target_accept", "exact")
_SEAL = re.compile(rb"\nbayescox format (\d{1,6}) sha256 ([0-9a-f]{64})\n\Z")
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def save_fit(fit: BayesFit, path: str | PathLike[str]) -> None:
    """Write `fit` to `path`, which holds either its old contents or the whole fit at all times."""
    file = as_path(path)
    record, variables = store_problem(fit.problem)
    record["settings"] = {name: getattr(fit.settings, name) for name in _SETTINGS}
    # An attribute cannot be None, a truth value or a dict, and a list of one comes back bare.
    about = {"format": FORMAT, "version": version("bayescox")}
    stored = xr.Dataset(variables, attrs=about | {"record": json.dumps(record, default=_plain)})
    for variable in stored.values():
        # The table comes compressed, by a far quicker method.
        if variable.size > 1000 and variable.name != "table":
            variable.encoding = {"zlib": True, "complevel": 1}
    tree = fit.idata.copy()
    tree[_GROUP] = stored
    try:
        content = tree.to_netcdf(engine="h5netcdf")
    except (TypeError, ValueError) as error:
        raise OptionError(f"fit.idata holds something that netCDF cannot: {error}") from None
    seal = f"\nbayescox format {FORMAT} sha256 {hashlib.sha256(content).hexdigest()}\n"
    try:
        _write_atomically(file, content, seal.encode())
    except OSError as error:
        raise OptionError(f"Cannot write {file}: {error.strerror}.") from None


def _plain(value: object) -> object:
    """For JSON: a NumPy number, or the name of an index, which may be any object."""
    return value.item() if isinstance(value, np.generic) else str(value)


def _write_atomically(file: Path, *parts: bytes | memoryview) -> None:
    target = Path(os.path.realpath(file))
    if target.exists() and not target.is_file():
        raise OptionError(f"{file} is a folder or a device. Name a file, such as fit.nc.")
    draft = target.with_name(f".bayescox-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                # A file of patients' rows that was made private stays so.
                shutil.copymode(target, draft)
            stream.writelines(parts)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load_fit(path: str | PathLike[str]) -> BayesFit:
    """Open a fit that `BayesFit.save` wrote, with the same draws, rows, grid and priors.

    Nothing is sampled, and no code in the file is run. The Cox fit is computed again.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import bayescox as bc
    >>> fit = bc.fit("Surv(time, status == 2) ~ age", bc.datasets.load("lung"), seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(pathlib.Path(folder, "lung.nc"))
    ...     again = bc.load_fit(pathlib.Path(folder, "lung.nc"))
    >>> again.summary().equals(fit.summary())
    True
    """
    file = as_path(path)
    content = _unseal(read_bytes(file), file)
    with _naming_faults(file):
        # Closed before the model is rebuilt, so that the file is not held beside it.
        with content:
            idata = xr.load_datatree(content, engine="h5netcdf")
        return _restore_fit(idata)


@contextmanager
def _naming_faults(file: Path) -> Iterator[None]:
    """A checksum finds damage, but not a file that was edited and sealed again."""
    try:
        yield
    except (OSError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        reason = f"it has no entry {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{file} does not hold a valid fit: {reason}") from error


def _restore_fit(idata: xr.DataTree) -> BayesFit:
    stored = idata[_GROUP].to_dataset()
    del idata[_GROUP]
    record = json.loads(stored.attrs["record"])
    problem = restore_problem(record, stored)
    settings = Settings.of(*(record["settings"][name] for name in _SETTINGS))
    _check_draws(idata, list(problem.design.names), problem.likelihood.events.shape)
    return BayesFit(problem, approximate(problem), settings, idata, Health.of(idata))


def _unseal(raw: bytes, file: Path) -> io.BytesIO:
    """The netCDF data, once they are known to be as they were written."""
    seal = _SEAL.search(raw, max(len(raw) - 100, 0))
    if seal is None and raw.startswith(_HDF5_SIGNATURE):
        raise DataError(
            f"{file} is not a whole saved fit: it is cut short or damaged, or another program "
            "wrote or changed it. Use the file as fit.save wrote it; for draws alone, use ArviZ."
        )
    if seal is None:
        raise DataError(f"{file} is not a saved fit. bc.load_fit opens what fit.save writes.")
    if (found := int(seal[1])) > FORMAT:
        raise DataError(
            f"{file} is in format {found}, and bayescox {version('bayescox')} reads up to format "
            f"{FORMAT}. Upgrade bayescox."
        )
    content = raw[: seal.start()]
    if found < 1 or hashlib.sha256(content).hexdigest() != seal[2].decode():
        raise DataError(f"{file} is damaged: its checksum is wrong. Use another copy of it.")
    return io.BytesIO(content)


def _check_draws(idata: xr.DataTree, names: list[str], cells: tuple[int, ...]) -> None:
    posterior = idata["posterior"]
    labels = posterior["coefficient"].to_numpy().tolist()
    if labels != names or posterior["log_baseline"].shape[2:] != cells:
        raise DataError("its draws are not those of its model")
