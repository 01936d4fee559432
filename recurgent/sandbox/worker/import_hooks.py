"""Finds granted modules, and adapts a module when it is imported, so none loads in advance."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from typing import Any


class ImportHooks:
    """A finder that leaves the finding to the others, and is told when their module has run."""

    def __init__(self) -> None:
        self._before: dict[str, list[Callable[[], Any]]] = {}
        self._after: dict[str, list[Callable[[Any], Any]]] = {}
        self._sought: set[str] = set()
        sys.meta_path.insert(0, self)

    def before(self, name: str, action: Callable[[], Any]) -> None:
        self._before.setdefault(name, []).append(action)

    def after(self, name: str, action: Callable[[Any], Any]) -> None:
        if name in sys.modules:
            action(sys.modules[name])
        else:
            self._after.setdefault(name, []).append(action)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in self._sought or not (name in self._before or name in self._after):
            return None
        self._sought.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._sought.remove(name)
        # The loader of built-in modules is a class that they share, so it is left alone.
        loader: Any = spec and spec.loader
        if loader is None or isinstance(loader, type):
            return spec
        execute = loader.exec_module

        def execute_with_hooks(module: Any) -> None:
            del loader.exec_module
            for prepare in self._before.get(name, ()):
                prepare()
            execute(module)
            for adapt in self._after.get(name, ()):
                adapt(module)

        loader.exec_module = execute_with_hooks
        return spec


class GrantedPackages:
    """Finds granted packages that lie outside site-packages, without opening their neighbours."""

    def __init__(self, places: dict[str, tuple[str | None, list[str]]]) -> None:
        self._places = places

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._places:
            return None
        origin, folders = self._places[name]
        if origin:
            return importlib.util.spec_from_file_location(name, origin)
        namespace = importlib.machinery.ModuleSpec(name, None, is_package=True)
        namespace.submodule_search_locations = folders
        return namespace
