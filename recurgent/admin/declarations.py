"""Imports a project's modules, to find its agent classes and the settings that they run with."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import UsageError
from ..runtime.agent import Agent
from ..runtime.functions import plain
from ..runtime.internals import AgentInternals
from ..sandbox.shared.objects import copy_of
from ..settings import Settings, parsing
from .source_files import python_files


@dataclass
class Loaded:
    """The agents of some modules."""

    #: The modules' source files.
    files: list[Path]
    #: The package's folder, if a package was named.
    folder: Path | None
    #: The agent classes of the modules and of their plain functions, or the one that was named.
    classes: list[type[Agent]]
    #: The other agent classes among their names.
    imported: list[type[Agent]]
    #: The agents that the modules made as they were imported.
    instances: list[Agent] = field(default_factory=list)

    #: Whether one class was named.
    is_one_class: bool = False

    @property
    def in_use(self) -> list[type[Agent]]:
        """The classes to check and build. Imported ones count if made here, or if it has none."""
        made = {*map(type, self.instances)}
        imported = [kind for kind in self.imported if kind in made or not self.classes]
        kinds = self.classes if self.is_one_class else [*self.classes, *imported]
        return [kind for kind in kinds if not inspect.isabstract(kind)]

    @classmethod
    def of(cls, modules: Iterable[ModuleType], folder: Path | None = None) -> Loaded:
        by_name = {module.__name__: module for module in modules}
        values = {id(it): it for module in by_name.values() for it in _values(module, by_name)}
        instances = [it for it in values.values() if issubclass(type(it), Agent)]
        kinds = [*map(kind_of, values.values()), *map(type, instances)]
        agents = dict.fromkeys(filter(is_agent_class, kinds))
        files = (vars(module).get("__file__") for module in by_name.values())
        return cls(
            [Path(file).resolve() for file in files if file],
            folder,
            [kind for kind in agents if kind.__module__ in by_name],
            [kind for kind in agents if kind.__module__ not in by_name],
            [agent for agent in instances if "_internals" in vars(agent)],
        )


def load(target: str) -> Loaded:
    """Import MODULE or MODULE:NAME. MODULE is a dotted name or a path, of a file or a package."""
    place, _, name = target.rpartition(":")
    if not (place and name.isidentifier()):
        place, name = target, ""
    root = Path.cwd()
    add_import_paths(root)
    is_path = place.endswith(".py") or not all(map(str.isidentifier, place.split(".")))
    if is_path and not os.path.exists(place):
        raise UsageError(f"{place} cannot be loaded: there is no such file or folder.")
    module = import_path(Path(place), root) if is_path else _import(place)
    if name:
        return _only(module, name, target)
    folders = [Path(each).resolve() for each in getattr(module, "__path__", ())]
    inner = [
        _import(".".join([module.__name__, *_parts(file, folder)]))
        for folder in folders
        for file in python_files(folder)
        if all(map(str.isidentifier, _parts(file, folder)))
        if file.name != "__main__.py"  # To import it is to run the application.
    ]
    return Loaded.of([module, *inner], folders[0] if folders else None)


def kind_of(value: Any) -> Any:
    """The agent class behind a plain function. Any other value is given back."""
    return found.kind if (found := plain.behind(value)) else value


def is_agent_class(value: Any) -> bool:
    # `isinstance` would ask a lazy proxy for its class, which may run it.
    return issubclass(type(value), type) and issubclass(value, Agent) and value is not Agent


def add_import_paths(root: Path) -> None:
    """Let the modules in a project's folder, and in its `src`, be imported."""
    sys.path[:0] = [str(it) for it in (root, root / "src") if str(it) not in sys.path]
    importlib.invalidate_caches()


def import_path(path: Path, root: Path) -> ModuleType:
    """Import a file or a package, under the name that the project in `root` knows it by."""
    path = path.resolve()
    above = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    if str(above) not in sys.path:
        sys.path.append(str(above))  # A script imports its neighbours by their bare names.
    base = next(it for it in (root / "src", root, above) if it in path.parents)
    if not all(map(str.isidentifier, _parts(path, base))):
        base = above
    name = ".".join(_parts(path, base))
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    except (Exception, SystemExit) as error:
        raise _unloadable(name, error) from error
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    if spec and path not in [Path(place).resolve() for place in places if place]:
        raise UsageError(f"{path} cannot be loaded: `{name}` names another module. Rename it.")
    return _import(name)


def agent_for(kind: type[Agent], loaded: Loaded, overrides: dict[str, Any]) -> AgentInternals:
    """A new agent with the settings that the class has in production, and `overrides` on top."""
    return agents_for(kind, loaded, overrides)[0]


def agents_for(
    kind: type[Agent], loaded: Loaded, overrides: dict[str, Any]
) -> list[AgentInternals]:
    """As `agent_for`, with one agent for each instance that the modules made of the class."""
    found = [agent._internals for agent in loaded.instances if type(agent) is kind]
    return [with_settings(each, overrides) for each in found or [_made(kind, overrides)]]


def with_settings(
    original: AgentInternals, overrides: dict[str, Any], copies: dict[int, Agent] | None = None
) -> AgentInternals:
    """A copy of an agent, its state and the agents in its state, under other settings."""
    settings = dataclasses.replace(original.settings, **parsing.parse_all(overrides))
    internals = _without_init(type(original.agent), original.role, settings)
    vars(internals.agent).update(vars(original.agent), _internals=internals)
    internals.state = copy_of(original.state, {})
    copies = {**(copies or {}), original.number: internals.agent}
    for key, value in internals.state.items():
        if isinstance(value, Agent):
            held = value._internals
            copy = copies.get(held.number) or with_settings(held, overrides, copies).agent
            internals.state[key] = copy
    return internals


@contextlib.contextmanager
def other_agents_frozen(instances: list[Agent], frozen: bool | str) -> Iterator[None]:
    """For a while, give `frozen` to the agents that an example or a real method may use or make."""
    from unittest import mock

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, RECURGENT_FROZEN=str(frozen)))
        stack.enter_context(mock.patch.object(plain, "forced_frozen", frozen))
        for internals in (agent._internals for agent in instances):
            settings = dataclasses.replace(
                internals.settings, **parsing.parse_all({"frozen": frozen})
            )
            stack.enter_context(mock.patch.object(internals, "settings", settings))
        yield


def _made(kind: type[Agent], overrides: dict[str, Any]) -> AgentInternals:
    # A keyword is how the user consents to a line of the project's file, so it is tried first.
    try:
        return kind(**overrides)._internals
    except Exception:
        if not _needs_arguments(kind):
            try:
                return kind()._internals
            except UsageError:
                raise
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
                raise UsageError(f"{kind.__name__}() cannot be made: {problem}") from error
    settings = Settings.resolve(kind._with_keywords(overrides))
    return _without_init(kind, kind._declaration.role, settings)


def _needs_arguments(kind: type[Agent]) -> bool:
    try:
        inspect.signature(kind.__init__).bind(None)
    except TypeError:
        return True
    return False


def _without_init(kind: type[Agent], role: str, settings: Settings) -> AgentInternals:
    agent = object.__new__(kind)
    vars(agent)["_internals"] = AgentInternals(agent, role, settings, kind._declaration)
    return agent._internals


def _only(module: ModuleType, name: str, target: str) -> Loaded:
    kind, loaded = kind_of(getattr(module, name, None)), Loaded.of([module])
    if kind is None:
        raise UsageError(f"{target} cannot be loaded: {module.__name__} has no `{name}`.")
    if isinstance(kind, Agent):
        loaded.instances = [kind]
        kind = type(kind)
    if not (isinstance(kind, type) and issubclass(kind, Agent)):
        raise UsageError(f"{target} is not a subclass of Agent, nor a @recurgent.function.")
    others = [each for each in (*loaded.classes, *loaded.imported) if each is not kind]
    return dataclasses.replace(loaded, classes=[kind], imported=others, is_one_class=True)


def _values(owner: Any, modules: dict[str, ModuleType]) -> Iterator[Any]:
    """The values of a module's names, and those within the classes that it defines."""
    for name, value in [*vars(owner).items()]:
        yield value
        if issubclass(type(value), type) and value.__module__ in modules:
            prefix = f"{owner.__qualname__}." if isinstance(owner, type) else ""
            if value.__qualname__ == prefix + name:
                yield from _values(value, modules)


def _parts(path: Path, base: Path) -> list[str]:
    parts = path.relative_to(base).as_posix().removesuffix(".py").split("/")
    return [part for part in parts if part != "__init__"]


def _import(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise _unloadable(name, error) from error


def _unloadable(name: str, error: BaseException) -> UsageError:
    return UsageError(f"{name} cannot be loaded: {type(error).__name__}: {error}")
