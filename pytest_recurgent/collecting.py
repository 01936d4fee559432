"""Makes a test of each declared method and plain function in a project."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from recurgent.admin import declarations, source_files
from recurgent.admin.checking import checks, class_source
from recurgent.errors import RecurgentError
from recurgent.runtime.agent import Agent
from recurgent.runtime.llm import models

_APPLICATION_FOLDERS = ("app", "src")


class Collecting:
    """The plugin's hooks, which are registered only with `--recurgent`."""

    def __init__(self, config: pytest.Config) -> None:
        self.root = config.rootpath.resolve()
        self._config = config
        self.collected: set[Path] = set()
        declarations.add_import_paths(self.root)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> AgentFile | None:
        if file_path.suffix == ".py" and file_path.resolve() in self._agent_files:
            return AgentFile.from_parent(parent, path=file_path, collecting=self)
        return None

    # It comes first, so that `-k` and `--deselect` apply to these items too.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        """Add the agents that lie outside pytest's paths."""
        if self._config.args and all("::" in each for each in self._config.args):
            return  # Single tests were asked for.
        files = {path for path, module in self.modules().items() if _classes_of(module)}
        if self._config.args_source is pytest.Config.ArgsSource.TESTPATHS:
            folders = [self.root / name for name in _APPLICATION_FOLDERS]
            files |= {it for it in self._agent_files if not {*it.parents}.isdisjoint(folders)}
            if self._agent_files.isdisjoint(files | self.collected):
                files |= set(filter(self._is_walked, self._agent_files))
        for path in sorted(files - self.collected):
            items += session.genitems(AgentFile.from_parent(session, path=path, collecting=self))

    def modules(self) -> dict[Path, ModuleType]:
        """The project's modules that have been imported, apart from tests, by their files."""
        found = {}
        for module in [*sys.modules.values()]:
            file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
            if file and (path := _resolved(file)) in self._files:
                found[path] = module
        return found

    def _is_walked(self, file: Path) -> bool:
        """Whether pytest would come to this file from the root, past `build` and the like."""
        folders = [each for each in file.parents if self.root in each.parents]
        return not any(
            it.match(name) for it in folders for name in self._config.getini("norecursedirs")
        )

    @functools.cached_property
    def loaded(self) -> declarations.Loaded:
        """One module may make the agent of another's class, so all of them are looked at."""
        return declarations.Loaded.of(self.modules().values())

    @functools.cached_property
    def _files(self) -> set[Path]:
        given = (
            self._config.invocation_params.dir / it.partition("::")[0] for it in self._config.args
        )
        outside = [path.resolve() for path in given if not path.resolve().is_relative_to(self.root)]
        files = {file for it in (self.root, *outside) for file in source_files.python_files(it)}
        files |= {path for path in outside if path.suffix == ".py" and path.is_file()}
        patterns = [*self._config.getini("python_files"), "conftest.py", "__main__.py"]
        return {file.resolve() for file in files if not any(map(file.match, patterns))}

    @functools.cached_property
    def _agent_files(self) -> set[Path]:
        return class_source.files_with_agents(self._files)


class AgentFile(pytest.File):
    """A module of the project."""

    def __init__(self, *, collecting: Collecting, **options: Any) -> None:
        super().__init__(**options)
        self.collecting = collecting

    def collect(self) -> Iterator[AgentClass | DeclaredMethod]:
        path, collecting = self.path.resolve(), self.collecting
        collecting.collected.add(path)
        try:
            with models.withheld():
                module = collecting.modules().get(path) or declarations.import_path(
                    path, collecting.root
                )
        except RecurgentError as error:
            raise self.CollectError(str(error)) from error
        for kind in _classes_of(module):
            if function := kind._declaration.function:
                yield DeclaredMethod.from_parent(self, name=function, kind=kind)
            else:
                yield AgentClass.from_parent(self, name=kind.__qualname__, kind=kind)


class AgentClass(pytest.Collector):
    """A subclass of `Agent`."""

    def __init__(self, *, kind: type[Agent], **options: Any) -> None:
        super().__init__(**options)
        self.kind = kind

    def collect(self) -> Iterator[DeclaredMethod]:
        for name in self.kind._declaration.methods:
            yield DeclaredMethod.from_parent(self, name=name, kind=self.kind)


class DeclaredMethod(pytest.Item):
    """What `recurgent programs check --agent` finds of one method."""

    def __init__(self, *, kind: type[Agent], **options: Any) -> None:
        super().__init__(**options)
        self.kind = kind

    def runtest(self) -> None:
        file = self.getparent(AgentFile)
        assert file
        verdicts = [*checks.check_class(self.kind, file.collecting.loaded, {}, self.name)]
        if failures := [each for each in verdicts if each.status == "FAIL"]:
            pytest.fail("\n".join(f"{it.title}: {it.detail}" for it in failures), pytrace=False)
        for verdict in verdicts:
            if verdict.is_partial:
                pytest.skip(f"{verdict.title}: {verdict.detail}")

    def reportinfo(self) -> tuple[Path, int, str]:
        code = self.kind._declaration.methods[self.name].function.__code__
        return Path(code.co_filename), code.co_firstlineno - 1, f"{self.kind.__name__}.{self.name}"


def _classes_of(module: ModuleType) -> list[type[Agent]]:
    """The agent classes that a module defines outside its functions."""
    found = declarations.Loaded.of([module]).in_use
    own = (kind for kind in found if kind.__module__ == module.__name__)
    return [kind for kind in own if "<locals>" not in kind.__qualname__]


@functools.cache
def _resolved(file: str) -> Path:
    return Path(file).resolve()
