"""Branches: which there are, which is active, and their running totals."""

from __future__ import annotations

import sqlite3

from ...tools import ToolError
from ..records import database, execute, now
from .shapes import Branch
from .tables import CROSS_REFS, INSIGHTS, THOUGHTS

_NEXT_VISIT = "(SELECT coalesce(max(visit), 0) + 1 FROM branches)"


def find(branch_id: str) -> Branch | None:
    """A branch with its totals, but without its contents."""
    rows = database().query("SELECT * FROM branches WHERE id = ?", [branch_id])
    return _branch(rows[0]) if rows else None


def get(branch_id: str) -> Branch:
    if branch := find(branch_id):
        return branch
    raise ToolError(
        "BRANCH_NOT_FOUND",
        f"There is no branch {branch_id!r}.",
        {"recent": [branch.id for branch in recent(5)]},
        related_tools=["list-branches"],
    )


def recent(limit: int, offset: int = 0) -> list[Branch]:
    """The one last used comes first."""
    sql = "SELECT * FROM branches ORDER BY visit DESC LIMIT ? OFFSET ?"
    return [*map(_branch, database().query(sql, [limit, offset]))]


def every() -> list[Branch]:
    """The one last used comes last."""
    return recent(-1)[::-1]


def count() -> int:
    return int(database().query("SELECT count(*) FROM branches")[0][0])


def filled(branch: Branch, limit: int, offset: int = 0) -> Branch:
    """With its newest thoughts, insights and cross-references."""
    tables = THOUGHTS, INSIGHTS, CROSS_REFS
    contents = {table.name: table.of_branch(branch.id, limit, offset) for table in tables}
    return branch.model_copy(update=contents)


def put(branch: Branch) -> None:
    """Add or change a branch. Its totals are left alone, since they come from its contents."""
    sql = f"""INSERT INTO branches
        (id, parent_branch_id, state, created_at, updated_at, last_accessed_at, visit) VALUES
        (:id, :parent_branch_id, :state, :created_at, :updated_at, :last_accessed_at, {_NEXT_VISIT})
        ON CONFLICT DO UPDATE SET parent_branch_id = :parent_branch_id, state = :state,
        updated_at = :updated_at, last_accessed_at = :last_accessed_at"""
    execute(sql, dict(branch))


def active_id() -> str | None:
    rows = database().query("SELECT id FROM branches WHERE focus > 0 ORDER BY focus DESC LIMIT 1")
    return str(rows[0][0]) if rows else None


def focus(branch_id: str) -> None:
    sql = f"""UPDATE branches SET focus = (SELECT max(focus) + 1 FROM branches), state = 'active',
        visit = {_NEXT_VISIT}, last_accessed_at = ? WHERE id = ?"""
    execute(sql, [now(), get(branch_id).id])


def grow(branch_id: str, confidence: float | None, insights: int, strength: float) -> None:
    """Count one more thought, and what came with it."""
    sql = f"""UPDATE branches SET thought_count = thought_count + 1,
        rated_count = rated_count + (?1 NOTNULL),
        total_confidence = total_confidence + ifnull(?1, 0), insight_count = insight_count + ?2,
        total_strength = total_strength + ?3, updated_at = ?4, last_accessed_at = ?4,
        visit = {_NEXT_VISIT} WHERE id = ?5"""
    execute(sql, [confidence, insights, strength, now(), branch_id])


def recount() -> None:
    """Compute every branch's totals again, after contents have been moved or imported."""
    sql = """UPDATE branches SET
        (thought_count, rated_count, total_confidence) = (
            SELECT count(*), count(confidence), total(confidence) FROM thoughts
            WHERE branch_id = branches.id),
        insight_count = (SELECT count(*) FROM insights WHERE branch_id = branches.id),
        total_strength = (SELECT total(json_extract(body, '$.strength')) FROM cross_refs
            WHERE branch_id = branches.id)"""
    execute(sql)


def _branch(row: sqlite3.Row) -> Branch:
    confidence = row["total_confidence"] / (row["rated_count"] or 1)
    priority = confidence + (row["insight_count"] + row["total_strength"]) / 10
    return Branch(**row, confidence=round(confidence, 6), priority=round(priority, 6))
