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
from ..programs.program import class_name, function_name
from ..programs.store import Store
from ..settings import Settings
from ..storage.redaction import MASK
from . import asking, records
from .plan import Plan
from .spelling import with_plain_dates

_ROUTE = ("model", "provider", "base_url", "api_key")
#: A line of a declaration that gives a place's limits and description.
_REMARK = re.compile(r"([\w. ]+): (\{.*\})")


def plan_of(store: Store, role: str) -> Plan:
    by_age = sorted(catalog.method_stores(store, role), key=catalog.last_written)
    latest = by_age[-1]
    terms = {name: latest.record.contract.get(name) for name in ("purpose", "deliverable")}
    of_role = [
        each
        for each in by_age
        if each.key.role == latest.key.role
        and each.record.owner.get("name") == latest.record.owner.get("name")
        and all(each.record.contract.get(name) == term for name, term in terms.items())
    ]
    contracts = {each.key.method: each.key.contract for each in of_role}
    current = [each for each in of_role if each.key.contract == contracts[each.key.method]]
    owner = latest.record.owner
    name = owner.get("name") or class_name(latest.key.role)
    plan = Plan(name, catalog.label(latest), latest.key.role, catalog.listings(current), {})
    plan.settings = asking.kept_settings(Settings.resolve({}, needed=_ROUTE))
    plan.settings |= {"purpose": terms["purpose"]} if terms["purpose"] else {}
    plan.deliverable = terms["deliverable"] and _deliverable(terms["deliverable"])
    classes = [text for each in current for text in each.record.contract.get("classes", ())]
    for each in current:
        if header := each.record.contract.get("header"):
            plan.headers[function_name(each.key.method)] = _header(header)
    for listing in plan.listings:
        for used in listing.needs_from_class:
            raise needs_class(plan, f"It uses `{used}`")
        classes += _read_declaration(plan, listing)
    for key, text in owner.get("defaults", {}).items():
        plan.state[key] = None if text in ("...", MASK) else with_plain_dates(text)
    plan.classes = [with_plain_dates(records.as_valid_dataclass(t)) for t in dict.fromkeys(classes)]
    return plan


def needs_class(plan: Plan, reason: str) -> UsageError:
    return UsageError(f"{reason}, which only the class has. Export it as MODULE:{plan.name}.")


def _read_declaration(plan: Plan, listing: Listing) -> list[str]:
    """Take the types of the state that a program uses, and give the classes that they name."""
    confirmed, classes = listing.stored.entry.current.confirmed, []
    if confirmed is None and listing.method_store.record.owner:
        notice(
            f"{listing.title} is from Recurgent 0.1, which stored no limits. If its declaration "
            f"has any, export it as MODULE:{plan.name}"
        )
    for name, text in (confirmed.declarations[-1:] or [{}])[0].items() if confirmed else ():
        for place, said in _REMARK.findall(text):
            if limits := [*json.loads(said).keys() - {"description"}]:
                reason = f"{listing.title} checks `{place}` by a limit ({min(limits)})"
                raise needs_class(plan, reason)
        if name != listing.method and text.startswith(f"{name}: "):
            first, _, rest = text.partition("\n")
            plan.fields[name] = with_plain_dates(first.removeprefix(f"{name}: "))
            classes += re.findall(r"(?m)^(?:@dataclass\n)?class .*(?:\n    .*)+", rest)
    return classes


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
