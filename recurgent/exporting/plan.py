"""All that goes into an export, whether it comes from an agent or from the store alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..admin.catalog import Listing

#: The name of the class that an exported plain function calls.
FUNCTION_CLASS = "_Program"


@dataclass
class Plan:
    """An exported class before it is written. Its texts are Python source."""

    name: str
    #: What messages call the agent.
    label: str
    role: str
    #: The programs. Where several serve a call, the first one runs.
    listings: list[Listing]
    #: The keywords with which the export makes an agent when it needs a model.
    settings: dict[str, Any]
    #: The name of the plain function that the class is behind, if it is.
    function: str = ""
    #: The `def` line and the docstring of each declared method.
    headers: dict[str, str] = field(default_factory=dict)
    awaited: set[str] = field(default_factory=set)
    judges: set[str] = field(default_factory=set)
    #: The annotation of each declared entry of the state.
    fields: dict[str, str] = field(default_factory=dict)
    #: The state to start with. None stands for a value that the constructor must be given.
    state: dict[str, str | None] = field(default_factory=dict)
    #: The class's real methods, properties and constants, and which of them are constants.
    members: dict[str, str] = field(default_factory=dict)
    constants: set[str] = field(default_factory=set)
    #: The keywords of the class's own `__init__`, if it has one. It is the member `_initialise`.
    init_keywords: list[str] | None = None
    deliverable: str | None = None
    #: The classes that are known only by their fields.
    classes: list[str] = field(default_factory=list)
    #: What the names in all these texts stand for.
    scope: dict[str, Any] = field(default_factory=dict)
