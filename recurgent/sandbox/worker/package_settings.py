"""Keeps the figures and the options that one run gives to a library from reaching the next."""

from __future__ import annotations

import functools
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .import_hooks import ImportHooks


class _Options(NamedTuple):
    """How to get at the options that a package keeps for the whole process."""

    #: Gives them as nested dicts. This is called for each run and item, so it must be quick.
    read: Callable[[Any], dict[str, Any]]
    write: Callable[[Any, str, Any], Any]


def _write_polars(polars: Any, name: str, value: Any) -> None:
    polars.Config.load(json.dumps({"environment" if name.isupper() else "direct": {name: value}}))


_OPTIONS = {
    "matplotlib": _Options(
        lambda mpl: dict(dict.items(mpl.rcParams), backend=None),
        lambda mpl, name, value: dict.__setitem__(mpl.rcParams, name, value),
    ),
    "pandas": _Options(
        lambda pd: pd._config.config._global_config,
        lambda pd, name, value: pd.set_option(name, value),
    ),
    "numpy": _Options(
        lambda np: np.get_printoptions() | np.geterr(),
        lambda np, name, value: (np.seterr if name in np.geterr() else np.set_printoptions)(
            **{name: value}
        ),
    ),
    "polars": _Options(lambda pl: pl.Config.state(), _write_polars),
}


class PackageSettings:
    """The options of the loaded libraries, as they were when those were imported."""

    def __init__(self, hooks: ImportHooks, granted: Iterable[str], cache_folder: str) -> None:
        self._defaults: dict[str, dict[str, Any]] = {}
        hooks.before("matplotlib", functools.partial(_prepare_matplotlib, cache_folder))
        for name in _OPTIONS:
            hooks.after(name, functools.partial(self._remember, name))
        for name in {*granted} - _OPTIONS.keys():
            self._keep_what_it_sets(hooks, name)

    def restore(self) -> bool:
        """Close all figures and undo all changes to options. Tells whether an option changed."""
        if (pyplot := sys.modules.get("matplotlib.pyplot")) and pyplot.get_fignums():
            pyplot.close("all")
        has_changed = False
        for name, defaults in self._defaults.items():
            module, options = sys.modules[name], _OPTIONS[name]
            if _differ(now := options.read(module), defaults):
                has_changed = True
                with warnings.catch_warnings(action="ignore"):
                    for option, value in _differences(defaults, now):
                        options.write(module, option, value)
        return has_changed

    def _remember(self, name: str, module: Any) -> None:
        self._defaults[name] = _copy(_OPTIONS[name].read(module))

    def _keep_what_it_sets(self, hooks: ImportHooks, package: str) -> None:
        """A module is imported only once, so the options that it then sets become defaults."""
        earlier: dict[str, Any] = {}

        def read() -> dict[str, Any]:
            return {name: _copy(_OPTIONS[name].read(sys.modules[name])) for name in self._defaults}

        hooks.before(package, lambda: earlier.update(read()))
        hooks.after(package, lambda _: _adopt(self._defaults, earlier, read()))


def _prepare_matplotlib(cache_folder: str) -> None:
    """There is no screen, and each worker lists only matplotlib's own fonts, which is quick."""
    os.environ.update(MPLCONFIGDIR=cache_folder, MPLBACKEND="agg", MPL_IGNORE_SYSTEM_FONTS="1")


def _copy(value: Any) -> Any:
    if type(value) is dict:
        return {name: _copy(inner) for name, inner in value.items()}
    return [*value] if type(value) is list else value


def _differ(one: Any, other: Any) -> bool:
    try:
        return one is not other and bool(one != other)
    except ValueError:  # One of them holds an array.
        return True


def _differences(defaults: dict[str, Any], now: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in defaults.items():
        if type(value) is dict:
            yield from _differences(value, now[name], f"{prefix}{name}.")
        elif _differ(now.get(name), value):
            yield prefix + name, _copy(value)


def _adopt(defaults: dict[str, Any], earlier: dict[str, Any], now: dict[str, Any]) -> None:
    for name, value in now.items():
        if type(value) is dict and type(defaults.get(name)) is dict:
            _adopt(defaults[name], earlier.get(name, {}), value)
        elif name not in earlier or _differ(earlier[name], value):
            defaults[name] = value
