"""What import-linter cannot check: imports by name, and what an import loads."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import recurgent

PACKAGE = Path(recurgent.__file__).parent
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")
}


def loaded_by(statement):
    code = f"import sys\n{statement}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_nothing_imports_a_higher_layer_by_its_name():
    assert {name for name, text in SOURCES.items() if "importlib.import_module(" in text} == {
        # These import our own modules, from above them.
        "lazy.py",
        "pickled_names.py",
        "wiring.py",
        # These import the user's code, grammars and the standard library.
        "admin/declarations.py",
        "cli/options.py",
        "memory/codebase/languages.py",
        "runtime/generation/replies.py",
        "sandbox/backends/process/template.py",
        "sandbox/backends/process/lockdown/self_test.py",
        "sandbox/backends/clean_python.py",
        "sandbox/worker/wasm/standard_library.py",
    }


@pytest.mark.parametrize("file", [name for name, text in SOURCES.items() if "lazy.export(" in text])
def test_a_package_offers_the_names_that_type_checkers_see(file):
    package = importlib.import_module(".".join(["recurgent", *Path(file).parts[:-1]]))
    [guard] = [node for node in ast.parse(SOURCES[file]).body if isinstance(node, ast.If)]
    seen = {alias.name for statement in guard.body for alias in statement.names}
    assert {*package.__all__} <= seen <= {*dir(package)}
    assert all(getattr(package, name) for name in seen)


def test_a_star_import_leaves_the_builtin_map_alone():
    names = {}
    exec("from recurgent import *", names)
    assert "Agent" in names and "map" not in names


def test_declaring_an_agent_loads_no_sandbox_store_or_provider():
    loaded = loaded_by("from recurgent import Agent\nclass Till(Agent):\n    def add(self, x): ...")
    heavy = {"recurgent.sandbox.session", "recurgent.programs", "recurgent_providers", "pydantic"}
    assert not loaded & heavy


def test_listing_the_tools_loads_no_agent():
    loaded = loaded_by("from recurgent.tools import context; [*context.tools()]")
    assert "recurgent.wiring" in loaded and "recurgent.runtime.agent" not in loaded


def test_a_prompt_that_lists_specialists_loads_no_pydantic():
    code = """from recurgent import Agent, testing
for role in ("tax clerk", "head clerk"):
    Agent(role, provider=testing.ScriptedProvider("def one(self): return 1")).one()"""
    loaded = loaded_by(code)
    assert "recurgent.logs.past_calls" in loaded and "pydantic" not in loaded
