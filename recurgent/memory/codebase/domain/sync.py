"""From a source's rules to snapshots, with an account of what became of each."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from ....errors import ProviderError
from ....storage.redaction import redact_secrets
from ..root import Root
from .rules import Problem, Rule
from .snapshots import SnapshotFolder

_OUTCOMES = ("created", "updated", "unchanged", "unmapped", "redacted")


@dataclass
class Report:
    source: str
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_OUTCOMES, 0))
    #: The ids of the rules that were dropped for holding a secret.
    withheld: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = " ".join(f"{outcome}={count}" for outcome, count in self.counts.items())
        withheld = [f"{id}: not written, as it seems to hold a secret" for id in self.withheld]
        return "\n  ".join([f"[{self.source}] {counts}", *withheld, *self.errors])


def sync(
    root: Root,
    source: str,
    records: Iterable[Rule | Problem],
    since: datetime | None,
    most: int,
    progress: Callable[[int], None],
) -> Report:
    """Each rule is written as it arrives, so a failure halfway loses none of those before it."""
    report, folder = Report(source), SnapshotFolder(root, source)
    seen: set[str] = set()

    def fail(record: str, reason: str) -> None:
        report.errors.append(_shown(f"{record}: {reason}"))

    try:
        for number, rule in enumerate(records, 1):
            progress(number)
            if isinstance(rule, Problem):
                fail(*rule)
            elif since and rule.updated_at < since:
                continue
            elif not rule.context:
                report.counts["unmapped"] += 1
            elif rule.id in seen:
                if source == "file":  # A service repeats a record that is edited between pages.
                    fail(rule.id, "an earlier file has the same id")
            elif len(seen) == most:
                fail("stopped", f"there are more than {most:,} rules. Raise --max-items")
                break
            else:
                seen.add(rule.id)
                try:
                    report.counts[_keep(rule, folder, report)] += 1
                except (OSError, ValueError) as error:
                    fail(*Problem.of(rule.id, error))
    except ProviderError as error:
        fail("stopped", str(error))
    return report


def _keep(rule: Rule, folder: SnapshotFolder, report: Report) -> str:
    if not rule.holds_secret():
        return folder.put(rule)
    report.withheld.append(_shown(rule.id))
    return "redacted"


def _shown(text: str) -> str:
    return " ".join(redact_secrets(text).split())
