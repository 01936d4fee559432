"""What a class does that its outline in the store cannot show, and an export must not lose."""

from __future__ import annotations

import contextlib
import dataclasses
import typing
from typing import Any

from ..sandbox.shared import record_types
from .contract import Contract
from .declaration import Declaration, is_pydantic_field

_HOOKS = ("__post_init__", "__pydantic_post_init__", "model_config", "__pydantic_config__")


def class_facts(contract: Contract, declaration: Declaration, kind: type) -> dict[str, Any]:
    """The entries that a method's record gets in its `owner`. Most methods have none."""
    expected = contract.declared.expectations.values() if contract.declared else ()
    annotations = [contract.deliverable, *(each.spec for each in expected)]
    defaults = declaration.defaults.values()
    annotations += [*declaration.field_types.values(), *filter(is_pydantic_field, defaults)]
    factories = {getattr(each, "default_factory", None) for each in defaults}
    reasons = {
        "a limit or a validator": any(_has_checks(each, {}) for each in annotations),
        # Those of `Agent` and of `object` are the two that every agent has.
        "an `__init__`": sum("__init__" in vars(each) for each in kind.__mro__) > 2,
        "a computed default": factories - {None, dataclasses.MISSING, list, dict, set},
    }
    facts = {
        "needs_class": next((reason for reason, holds in reasons.items() if holds), None),
        "is_async": contract.declared and contract.declared.is_async,
    }
    return {name: fact for name, fact in facts.items() if fact}


def _has_checks(kind: Any, seen: dict[int, Any]) -> bool:
    """Whether pydantic does more for this type than its name and its fields say."""
    if id(kind) in seen:
        return False
    seen[id(kind)] = kind
    if is_pydantic_field(kind):
        # Without its alias, a field with a default would quietly ignore the value that it is given.
        is_renamed = kind.validation_alias and not kind.is_required()
        return bool(kind.metadata or kind.discriminator or is_renamed)
    inner = [*typing.get_args(kind)]
    if typing.get_origin(kind) is typing.Annotated:
        if not all(isinstance(each, str) or is_pydantic_field(each) for each in inner[1:]):
            return True
    elif record_types.is_record(kind) or record_types.is_typed_dict(kind):
        known = getattr(kind, "__pydantic_decorators__", None)
        if known and (known.field_validators or known.model_validators):
            return True
        if any(getattr(kind, name, None) for name in _HOOKS):
            return True
        inner += getattr(kind, "__pydantic_fields__", {}).values()
        inner += [field.annotation for field in record_types.fields_of(kind)]
        with contextlib.suppress(NameError):
            inner += typing.get_type_hints(kind, include_extras=True).values()
    elif not inner:  # A NewType, or the alias of a `type` statement.
        inner = [getattr(kind, "__supertype__", None), getattr(kind, "__value__", None)]
    return any(_has_checks(each, seen) for each in inner)
