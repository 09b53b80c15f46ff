"""What a step can set outside its variables. Each setting is saved and restored on its own, as a value is."""

import copy
import functools
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple


class Setting(NamedTuple):
    module: str  # it is saved only once this is imported, which both functions get
    get: Callable[[Any], Any]
    set: Callable[[Any, Any], object]


_start: dict[str, Any] = {}


def note_start(folder: str) -> None:
    """Only what differs from here is saved of the larger settings."""
    _start.update(environment=dict(os.environ), path=sys.path[:], folder=folder)


@functools.cache
def _plot_defaults() -> dict[str, Any]:
    return copy.deepcopy(dict(dict.items(sys.modules["matplotlib"].rcParams)))


@functools.cache
def _pandas_defaults() -> dict[str, Any]:
    return dict(_pandas_options())


def _pandas_options(options: Any = None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    # get_option would take 30 times as long, and warn of each deprecated one.
    for name, value in (
        sys.modules["pandas._config.config"]._global_config if options is None else options
    ).items():
        if isinstance(value, dict):
            yield from _pandas_options(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _changed(now: Any, before: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in now if name not in before or before[name] != value}


def _environment(_: Any) -> dict[str, str | None]:
    before = _start.get("environment", {})
    return _changed(os.environ.items(), before) | dict.fromkeys(before.keys() - os.environ.keys())


def _set_environment(_: Any, changes: dict[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "TZ" in changes:
        time.tzset()


def _set_path(_: Any, added: list[tuple[int, str]]) -> None:
    for place, entry in added:
        sys.path.insert(place, entry)


def _set_filters(warnings: Any, filters: list[Any]) -> None:
    warnings.resetwarnings()
    warnings.filters[:] = filters


def _dialects(csv: Any) -> dict[str, dict[str, Any]]:
    own = (
        (name, csv.get_dialect(name)) for name in set(csv.list_dialects()) - {"excel", "excel-tab", "unix"}
    )
    return {name: {key: getattr(one, key) for key in dir(one) if key[0] != "_"} for name, one in own}


def _loggers(logging: Any) -> dict[str, tuple[int, bool, list[Any]]]:
    """Each one's level, and its handlers that write to the log or to a file."""
    found = {}
    for name, logger in {"": logging.root, **logging.root.manager.loggerDict}.items():
        if getattr(logger, "level", 0) or getattr(logger, "handlers", None):
            plain = (
                one for one in logger.handlers if type(one) in (logging.StreamHandler, logging.FileHandler)
            )
            handlers = [(getattr(one, "baseFilename", None), one.level, one.formatter) for one in plain]
            found[name] = logger.level, logger.propagate, handlers
    return found


def _set_loggers(logging: Any, loggers: dict[str, tuple[int, bool, list[Any]]]) -> None:
    for name, (level, propagate, handlers) in loggers.items():
        logger = logging.getLogger(name)
        logger.setLevel(level)
        logger.propagate = propagate
        for file, level, formatter in [] if logger.handlers else handlers:
            logger.addHandler(handler := logging.FileHandler(file) if file else logging.StreamHandler())
            handler.level, handler.formatter = level, formatter


def _pair(module: str, get: str, set: str, by_keyword: bool = False) -> Setting:
    def put(library: Any, value: Any) -> object:
        return getattr(library, set)(**value) if by_keyword else getattr(library, set)(value)

    return Setting(module, lambda library: getattr(library, get)(), put)


SETTINGS = {
    "the working directory": Setting(
        "os", lambda _: os.path.relpath(Path.cwd(), _start.get("folder", ".")), lambda _, cwd: os.chdir(cwd)
    ),
    "the environment": Setting("os", _environment, _set_environment),
    "the import path": Setting(
        "sys",
        lambda _: [(n, one) for n, one in enumerate(sys.path) if one not in _start.get("path", ())],
        _set_path,
    ),
    "the recursion limit": _pair("sys", "getrecursionlimit", "setrecursionlimit"),
    "the limit on digits": _pair("sys", "get_int_max_str_digits", "set_int_max_str_digits"),
    "the state of random": _pair("random", "getstate", "setstate"),
    "the state of np.random": Setting(
        "numpy.random",
        lambda random: random.get_state(legacy=False),
        lambda random, state: random.set_state(state),
    ),
    "the state of torch's generator": _pair("torch", "get_rng_state", "set_rng_state"),
    "torch's default type": _pair("torch", "get_default_dtype", "set_default_dtype"),
    "mpmath's precision": Setting(
        "mpmath", lambda mpmath: mpmath.mp.prec, lambda mpmath, bits: setattr(mpmath.mp, "prec", bits)
    ),
    "the decimal context": _pair("decimal", "getcontext", "setcontext"),
    "numpy's print options": _pair("numpy", "get_printoptions", "set_printoptions", by_keyword=True),
    "numpy's error handling": _pair("numpy", "geterr", "seterr", by_keyword=True),
    "scikit-learn's settings": _pair("sklearn", "get_config", "set_config", by_keyword=True),
    "pandas' options": Setting(
        "pandas",
        lambda _: _changed(_pandas_options(), _pandas_defaults()),
        lambda pandas, options: [pandas.set_option(*option) for option in options.items()],
    ),
    "matplotlib's settings": Setting(
        "matplotlib",
        lambda matplotlib: _changed(dict.items(matplotlib.rcParams), _plot_defaults()),
        lambda matplotlib, settings: matplotlib.rcParams.update(settings),
    ),
    "the filters of warnings": Setting("warnings", lambda warnings: warnings.filters[:], _set_filters),
    "the loggers": Setting("logging", _loggers, _set_loggers),
    "the first day of the week": _pair("calendar", "firstweekday", "setfirstweekday"),
    "the locale": Setting(
        "locale",
        lambda locale: locale.setlocale(locale.LC_ALL),
        lambda locale, name: locale.setlocale(locale.LC_ALL, name),
    ),
    "csv's field limit": _pair("csv", "field_size_limit", "field_size_limit"),
    "csv's dialects": Setting(
        "csv",
        _dialects,
        lambda csv, own: [csv.register_dialect(name, **fields) for name, fields in own.items()],
    ),
}


def prepare() -> None:
    """Before any code runs, and for all workers at once."""
    _plot_defaults()
    _pandas_defaults()


def current() -> tuple[dict[str, Any], dict[str, str]]:
    """The settings, and why any of them cannot be read."""
    values, unreadable = {}, {}
    for name, setting in SETTINGS.items():
        if module := sys.modules.get(setting.module):
            try:
                values[name] = setting.get(module)
            except Exception as error:
                unreadable[name] = type(error).__name__
    return values, unreadable


def apply(name: str, value: Any) -> None:
    SETTINGS[name].set(__import__(SETTINGS[name].module, fromlist=["_"]), value)
