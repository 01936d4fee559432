"""Lets a package offer names whose modules load on first use."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from typing import Any


def export(package: str, modules: Mapping[str, str]) -> None:
    """Give `package` the space-separated names of each of its `modules`, and an `__all__`.

    Import the same names under `TYPE_CHECKING` too, so that editors and import-linter see them.
    """
    namespace = vars(sys.modules[package])
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if not homes[name]:  # The names under "" are the package's own submodules.
            return importlib.import_module(f".{name}", package)
        namespace[name] = getattr(importlib.import_module(f".{homes[name]}", package), name)
        return namespace[name]

    namespace["__getattr__"] = load
    namespace["__dir__"] = lambda: sorted({*namespace, *homes})
    namespace["__all__"] = sorted(name for name, module in homes.items() if module)
