"""Says which class an agent's method belongs to, in terms that hold in every checkout."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..programs.declarations import Origin
from ..signatures.declaration import Declaration

if TYPE_CHECKING:
    from .internals import AgentInternals


def origin_of(internals: AgentInternals, method: str) -> Origin | None:
    """The first class that has both the agent's role and its declaration of the method."""
    own = internals.declaration
    if not own.name:
        return None
    declared = own.methods.get(method)
    declarations = (
        vars(kind).get("_declaration") for kind in reversed(type(internals.agent).__mro__)
    )
    first: Declaration = next(
        each
        for each in declarations
        if each and each.role == own.role and each.methods.get(method) is declared
    )
    base = internals.settings.project or internals.settings.store
    file = _source_file(first, base, internals) if internals.role == own.role else ""
    neighbours = None if first.is_local else first.module
    return Origin(first.name, file, base, neighbours, bool(declared and declared.shape))


def _source_file(declaration: Declaration, base: Path | None, internals: AgentInternals) -> str:
    # Jupyter names its notebook in `__session__`.
    path = declaration.module.get("__file__") or declaration.module.get("__session__")
    if base and isinstance(path, str):
        path, base = os.path.realpath(path), base.resolve()
        # The way from a project to a file outside it would differ between checkouts.
        if Path(path).is_relative_to(base if internals.settings.project else base.anchor):
            return Path(os.path.relpath(path, base)).as_posix()
    return f"<{declaration.module.get('__name__')}>"
