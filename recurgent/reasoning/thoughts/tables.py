"""The store's tables. A row is a model as JSON, beside the columns that it is found by."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic

from ..records import THOUGHT_INDEX, Body, database
from .shapes import Checkpoint, CrossRef, Insight, Thought, Validation


class Table(Generic[Body]):
    """One table of the thought store, whose rows are models of one class."""

    def __init__(self, name: str, model: type[Body], **columns: str) -> None:
        """`columns` gives the field that each column repeats."""
        self.name, self.model, self.columns = name, model, {"id": "id", **columns}

    def put(self, item: Body) -> Body:
        """Add, or replace in place."""
        names = [*self.columns, "body"]
        row = [*(getattr(item, field) for field in self.columns.values()), item.model_dump_json()]
        changes = ", ".join(f"{name} = excluded.{name}" for name in names[1:])
        with database().writing() as connection:
            [[number]] = connection.execute(
                f"INSERT INTO {self.name} ({', '.join(names)}) VALUES (?{', ?' * len(row[1:])}) "
                f"ON CONFLICT (id) DO UPDATE SET {changes} RETURNING rowid",
                row,
            ).fetchall()
            if isinstance(item, Thought):
                content = "\n".join([item.content, *item.key_points])
                THOUGHT_INDEX.put(connection, number, content=content)
        return item

    def find(self, id: str) -> Body | None:
        return next(iter(self.select("WHERE id = ?", [id])), None)

    def select(self, clause: str = "ORDER BY rowid", values: Sequence[Any] = ()) -> list[Body]:
        rows = database().query(f"SELECT body FROM {self.name} {clause}", values)
        return [self.model.model_validate_json(body) for [body] in rows]

    def of_branch(self, branch_id: str, limit: int, offset: int) -> list[Body]:
        """The newest `limit`, in the order of their making."""
        clause = "WHERE branch_id = ? ORDER BY rowid DESC LIMIT ? OFFSET ?"
        return self.select(clause, [branch_id, limit, offset])[::-1]

    def ids(self, branch_id: str) -> list[str]:
        sql = f"SELECT id FROM {self.name} WHERE branch_id = ? ORDER BY rowid"
        return [id for [id] in database().query(sql, [branch_id])]

    def count(self) -> int:
        return int(database().query(f"SELECT count(*) FROM {self.name}")[0][0])


THOUGHTS = Table("thoughts", Thought, branch_id="branch_id", mode="mode", confidence="confidence")
INSIGHTS = Table("insights", Insight, branch_id="branch_id")
CROSS_REFS = Table("cross_refs", CrossRef, branch_id="from_branch")
CHECKPOINTS = Table("checkpoints", Checkpoint, branch_id="branch_id")
VALIDATIONS = Table("validations", Validation)
