"""Finds the packages that an `imports` grant names, without importing them."""

from __future__ import annotations

import importlib.util
import os
import site
import sys
from typing import Any

from ...errors import UsageError
from ..shared.grants import is_under


def locate(packages: tuple[str, ...]) -> dict[str, Any]:
    """What a worker must be told in order to import them."""
    # A package needs its own dependencies, so one installed package opens all of site-packages.
    folders = [*site.getsitepackages(), site.getusersitepackages()] if packages else []
    folders = [os.path.realpath(folder) for folder in folders if folder in sys.path]
    paths, origins = list(folders), {}
    for package in set(packages) - sys.stdlib_module_names:
        spec = importlib.util.find_spec(package)
        if spec is None:
            raise UsageError(f"imports=[{package!r}] names a package that is not installed.")
        # A namespace package has folders and no origin; a single module has only an origin.
        origin = spec.origin and os.path.realpath(spec.origin)
        own_folders = [*map(os.path.realpath, spec.submodule_search_locations or ())]
        places = [origin, *own_folders] if origin else own_folders
        if not all(is_under(place, folders) for place in places):
            origins[package] = origin, own_folders
            # Wheels keep their native libraries beside the package, as in `numpy.libs`.
            paths += [*places, *(os.path.realpath(f"{folder}.libs") for folder in own_folders)]
            paths += [os.path.realpath(spec.cached)] if spec.cached else []
    return {"site_folders": folders, "package_paths": paths, "packages": origins}
