"""What the component exports. All but `serve` runs once, while the component is built."""

from __future__ import annotations

from . import standard_library

standard_library.load()

# The modules below keep references to what `load` has replaced.
# ruff: noqa: E402
import gc
import os
import random
import sys
import time
import zoneinfo

import wit_world

from .... import pickling
from ...shared.grants import Grants
from ...shared.wire import rebuild_stand_in
from .. import libraries
from ..import_hooks import GrantedPackages
from ..runner import ProgramRunner
from . import concurrency, engine, files, lacking, local_time, same_results
from .databases import Copies


class WitWorld(wit_world.WitWorld):  # type: ignore[misc]
    """componentize-py finds the exported function by the name of this class."""

    def serve(self, instructions: str) -> None:
        engine.is_there = True
        told, facts = engine.decode(instructions), engine.call("facts")
        os.getpid = lambda: facts["pid"]
        os.environ.clear()
        random.seed()
        time.process_time = time.perf_counter  # WASI's own would count from the build.
        local_time.start(facts["zone"])
        zoneinfo.reset_tzpath(told["zone_folders"])
        files.serve_imports()
        sys.path += told["site_folders"]
        sys.meta_path[:] = [
            lacking.CompiledModules(),
            *sys.meta_path,
            GrantedPackages(told["packages"]),
        ]
        grants, private = Grants(*told["grants"]), [told["temporary"]] if told["temporary"] else []
        readable = [*told["package_paths"], *told["tables"]]
        databases = Copies(grants, None, private)
        sys.stdout = sys.stderr = _runner.output
        protected, changed = told["protected"], files.may_have_changed
        libraries.prepare(_runner, grants, readable, protected, private, databases, changed)
        _runner.adaptations.insert(0, same_results.adapt)
        _runner.serve(engine.EngineChannel())


# Only a stand-in is ever copied or pickled here.
pickling.find = {"stand-in": rebuild_stand_in}.__getitem__
_runner = ProgramRunner()
concurrency.install(_runner.link)
lacking.install()
if os.name == "nt":  # An idle worker's open file could be neither removed nor replaced.
    _runner.is_spent = files.are_left_open
_runner.explain = lacking.explain
# The collector then leaves the pages alone that all workers share.
gc.collect()
gc.freeze()
