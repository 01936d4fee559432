"""Plans an export from the store alone, which has classes' fields but not their source."""

from __future__ import annotations

import ast
import json
import re
from typing import Any

from ..admin import catalog
from ..admin.catalog import Listing
from ..errors import UsageError
from ..notices import notice
from ..programs.method_store import MethodStore
from ..programs.program import class_name, function_name
from ..programs.store import Store
from ..settings import Settings
from ..storage.redaction import MASK
from . import asking, records
from .plan import FUNCTION_CLASS, Plan
from .spelling import with_plain_dates

_ROUTE = ("model", "provider", "base_url", "api_key")
#: A line of a declaration that gives a place's limits and description.
_REMARK = re.compile(r'(?m)^(.+?): (\{"(?:description|m\w+|exclusive\w+|pattern)": .*\})$')


def plan_of(store: Store, role: str) -> Plan:
    found = catalog.method_stores(store, role)
    roles = sorted({each.key.role for each in found})
    if len(roles) > 1 and any("function" in each.record.owner for each in found):
        raise UsageError(f"An export has one function or class. Name one of {', '.join(roles)}.")
    current = _current(found)
    latest = current[-1]
    name = latest.record.owner.get("name") or class_name(latest.key.role)
    listings = [each for each in catalog.listings(current) if not each.stored.outdated]
    settings = asking.kept_settings(Settings.resolve({}, needed=_ROUTE))
    plan = Plan(name, catalog.label(latest), latest.key.role, listings, settings)
    if function := latest.record.owner.get("function"):
        plan.name, plan.function = FUNCTION_CLASS, function
    if purpose := latest.record.contract.get("purpose"):
        plan.settings["purpose"] = purpose
    if deliverable := latest.record.contract.get("deliverable"):
        plan.deliverable = _deliverable(deliverable)
    for each in current:
        _read_record(plan, each)
    declared: dict[str, str] = {}
    for listing in listings:
        for used in listing.needs_from_class:
            raise needs_class(plan, f"It uses `{used}`")
        _read_declaration(plan, listing, declared)
    plan.classes = [
        with_plain_dates(records.as_valid_dataclass(text)) for text in dict.fromkeys(plan.classes)
    ]
    return plan


def needs_class(plan: Plan, reason: str) -> UsageError:
    return UsageError(
        f"{reason}, which only the class has. Export it as "
        f"MODULE:{plan.function or plan.name}, or pass the agent to recurgent.export()."
    )


def _current(found: list[MethodStore]) -> list[MethodStore]:
    """Those for the role, purpose and declarations that were written last, the oldest first."""

    def agent_of(each: MethodStore) -> Any:
        return each.key.role, *map(each.record.contract.get, ("purpose", "deliverable"))

    by_age = sorted(found, key=lambda each: each.age)
    own = [each for each in by_age if agent_of(each) == agent_of(by_age[-1])]
    contracts = {each.key.method: each.key.contract for each in own}
    return [each for each in own if each.key.contract == contracts[each.key.method]]


def _read_record(plan: Plan, method_store: MethodStore) -> None:
    contract, owner = method_store.record.contract, method_store.record.owner
    method = function_name(method_store.key.method)
    if reason := owner.get("needs_class"):
        raise needs_class(plan, f"{plan.label}.{method} depends on {reason}")
    if owner.get("is_async"):
        plan.awaited.add(method)
    if header := contract.get("header"):
        plan.headers[method] = _header(header)
    plan.classes += contract.get("classes", ())
    for key, text in owner.get("defaults", {}).items():
        plan.state[key] = None if text in ("...", MASK) else with_plain_dates(text)


def _read_declaration(plan: Plan, listing: Listing, declared: dict[str, str]) -> None:
    """Take the types of the state that a program uses. `declared` has what the others said."""
    confirmed = listing.stored.entry.current.confirmed
    if confirmed is None and listing.method_store.record.owner:
        notice(
            f"{listing.title} is from Recurgent 0.1, which stored no limits. If its declaration "
            f"has any, export it as MODULE:{plan.name}"
        )
    terms = confirmed.declarations[-1] if confirmed and confirmed.declarations else {}
    for name, text in terms.items():
        for place, said in _REMARK.findall(text):
            for limit in sorted(json.loads(said).keys() - {"description"}):
                raise needs_class(plan, f"{listing.title} checks `{place}` by a limit ({limit})")
        # A method's own terms are its limits, while a program that calls it has its `def` line.
        if declared.setdefault(f"{name} {name == listing.method}", text) != text:
            reason = f"Its programs differ on `{name}`, and so need the present declaration"
            raise needs_class(plan, reason)
        if name != listing.method and text.startswith(f"{name}: "):
            first, _, rest = text.partition("\n")
            plan.fields[name] = with_plain_dates(first.removeprefix(f"{name}: "))
            plan.classes += re.findall(r"(?m)^(?:@dataclass\n)?class .*(?:\n    .*)+", rest)


def _header(stored: str) -> str:
    """A default that was masked becomes `...`, which makes callers pass the argument."""
    line, newline, docstring = with_plain_dates(stored).partition("\n")
    function: Any = ast.parse(f"{line} ...").body[0]
    for default in filter(None, [*function.args.defaults, *function.args.kw_defaults]):
        if MASK in (text := ast.unparse(default)):
            line = line.replace(text, "...")
    return line + newline + docstring


def _deliverable(text: str) -> str:
    return repr(json.loads(text)) if text.startswith("{") else with_plain_dates(text)
