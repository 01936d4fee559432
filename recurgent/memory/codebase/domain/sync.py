"""From a source's rules to snapshots, with an account of what became of each."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from ....errors import ProviderError
from ....storage.redaction import redact_secrets
from ..root import Root
from .origins import Origin
from .rules import KINDS, Problem, Rule
from .snapshots import SnapshotFolder

_OUTCOMES = ("created", "updated", "unchanged", "unmapped", "redacted")


@dataclass
class Report:
    """What one sync did with the rules of a source."""

    source: str
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_OUTCOMES, 0))
    #: The ids of the rules that were dropped for holding a secret.
    withheld: list[str] = field(default_factory=list)
    #: The ids of the rules that their source has just deleted, or gives as retired.
    retired: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = " ".join(f"{outcome}={count}" for outcome, count in self.counts.items())
        lines = [f"{id}: not written, as it seems to hold a secret" for id in self.withheld]
        lines += [f"{id}: retired, as its source has deleted or retired it" for id in self.retired]
        return "\n  ".join([f"[{self.source}] {counts}", *lines, *self.remarks, *self.errors])


def sync(
    root: Root,
    origin: Origin,
    records: Iterable[Rule | Problem],
    since: datetime | None,
    most: int,
    progress: Callable[[int], None],
) -> Report:
    """Each rule is written as it arrives, so a failure halfway loses none of those before it."""
    report, folder = Report(origin.source), SnapshotFolder(root, origin.source)
    is_whole = origin.is_whole and not since
    seen, kept = set[str](), set[str]()

    def fail(record: str, reason: str) -> None:
        report.errors.append(_shown(f"{record}: {reason}"))

    try:
        for number, rule in enumerate(records, 1):
            progress(number)
            if isinstance(rule, Problem):
                fail(*rule)
                is_whole = False
            elif since and rule.updated_at < since:
                continue
            elif not rule.context:
                report.counts["unmapped"] += 1
            elif rule.id in seen:
                if origin.source == "file":  # A service repeats a record edited between pages.
                    fail(rule.id, "an earlier file has the same id")
            elif len(seen) == most:
                raise ProviderError(f"there are more than {most:,} rules. Raise --max-items")
            else:
                seen.add(rule.id)
                try:
                    report.counts[_keep(rule, folder, origin, report)] += 1
                    kept.add(rule.id)
                except (OSError, ValueError) as error:
                    fail(*Problem.of(rule.id, error))
    except ProviderError as error:
        fail("stopped", str(error))
        is_whole = False
    gone = (origin.own - seen) & folder.paths.keys() if is_whole else set()
    for id in sorted(gone):
        try:
            if not origin.others(id) and folder.retire(id):
                report.retired.append(_shown(id))
        except (OSError, ValueError) as error:
            fail(*Problem.of(id, error))
            gone.remove(id)
    for id in sorted(folder.accepted - seen - origin.recorded.keys()) if is_whole else ():
        report.remarks.append(_shown(f"{id}: its origin is not known. If it is gone, deprecate it"))
    # Only rules with a snapshot are recorded, as the id of a withheld one may be the secret.
    if (given := kept & folder.paths.keys()) or gone:
        origin.save(given, gone)
    return report


def _keep(rule: Rule, folder: SnapshotFolder, origin: Origin, report: Report) -> str:
    rivals = origin.others(rule.id) if origin.source == "file" and rule.id not in origin.own else ()
    if rivals and (old := folder.get(rule.id)) and old.fields.get("context") != rule.context:
        raise ValueError(f"{rivals[0]} has this id too. Change one, or sync that folder first")
    if rule.status == "deprecated":
        report.retired.append(_shown(rule.id))
        return "updated" if folder.retire(rule.id) else "unchanged"
    if rule.holds_secret():
        report.withheld.append(_shown(rule.id))
        return "redacted"
    if rule.kind not in KINDS:
        raise ValueError(f"the kind `{rule.kind}` is unknown. Use one of {', '.join(KINDS)}")
    if rule.status not in (None, "accepted", "proposed"):
        report.remarks.append(_shown(f"{rule.id}: the status `{rule.status:.60}` is unknown"))
    change = folder.put(rule)
    if undo := folder.undo.get(rule.id):
        report.remarks.append(_shown(f"{rule.id}: rewritten. Undo: {undo}"))
    return change


def _shown(text: str) -> str:
    return " ".join(redact_secrets(text).split())
