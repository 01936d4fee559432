"""`recurgent doctor`."""

from __future__ import annotations

import typer

from ..notices import inert


def doctor() -> None:
    """Check the project's settings, the provider, the sandbox, SQLite and the paths."""
    from ..admin import health

    findings = health.examine()
    for finding in findings:
        print(inert(f"{'ok ' if finding.is_ok else 'BAD'}  {finding.subject:<9} {finding.detail}"))
    raise typer.Exit(not all(finding.is_ok for finding in findings))
