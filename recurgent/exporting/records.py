"""Adapts a program, which saw the caller's classes as dataclasses, to the real classes."""

from __future__ import annotations

import ast
from typing import Any

from ..programs import program as programs
from ..programs.program import Program
from ..sandbox.shared import record_types

#: What `dataclasses` has under these names, made to take pydantic models too.
_FOR_MODELS = {
    "replace": """
def _replace(record, /, **changes):
    if dataclasses.is_dataclass(record):
        return dataclasses.replace(record, **changes)
    record = record.model_copy(update=changes)
    _validate_fields(record, changes)
    return record""",
    "asdict": """
def _asdict(record):
    if dataclasses.is_dataclass(record):
        return dataclasses.asdict(record)
    return record.model_dump(round_trip=True, by_alias=False)""",
}


def for_real_classes(program: Program, method: str, scope: dict[str, Any]) -> Program:
    tree = ast.parse(program.code)
    tree.body = [node for node in tree.body if not _only_repeats(node, scope)]
    own = {getattr(node, "name", None) for node in tree.body}
    models = {
        name: kind
        for name, kind in scope.items()
        if _is_callers(kind) and record_types.is_model(kind) and name not in own
    }
    helpers: dict[str, None] = {}
    for node in ast.walk(tree) if models else ():
        if isinstance(node, ast.Call):
            callee = ast.unparse(node.func)
            name = callee.removeprefix("dataclasses.")
            if callee in models:
                _build_by_names(node, models[callee])
            elif name in _FOR_MODELS and callee not in own:
                node.func, helpers[_FOR_MODELS[name]] = ast.Name(f"_{name}"), None
    if ast.dump(tree) == ast.dump(program.tree):
        return program
    added = ["import dataclasses", *helpers] if helpers else []
    start = sum(getattr(node, "module", "") == "__future__" for node in tree.body)
    start += ast.get_docstring(tree) is not None
    tree.body[start:start] = ast.parse("\n".join(added)).body
    return programs.check(ast.unparse(tree), method)


def as_valid_dataclass(outline: str) -> str:
    """A model may have a required field after an optional one; a dataclass must be told so."""
    lines, after_default = outline.split("\n"), False
    for index, line in enumerate(lines[2:] if lines[0] == "@dataclass" else (), 2):
        if " = " in line:
            after_default = True
        elif after_default:
            lines[index] += " = field(kw_only=True)"
    return "\n".join(lines)


def _is_callers(kind: Any) -> bool:
    return isinstance(kind, type) and not hasattr(kind, "_wire_name")


def _only_repeats(node: ast.stmt, scope: dict[str, Any]) -> bool:
    """Whether the statement is a copy of one of the caller's classes, as the prompt showed it."""
    if not (isinstance(node, ast.ClassDef) and _is_callers(kind := scope.get(node.name))):
        return False
    if record_types.is_record(kind):
        members = {field.name for field in record_types.fields_of(kind)}
    else:
        members = {*getattr(kind, "__members__", ())}
    steps = [step for step in node.body if not isinstance(step, ast.Expr)]
    names = {ast.unparse(step).partition("=")[0].partition(":")[0].strip() for step in steps}
    return bool(members) and names == members


def _build_by_names(call: ast.Call, model: Any) -> None:
    """Rewrite a construction for a model, which takes only keywords, by their aliases."""
    fields = model.__pydantic_fields__
    if len(call.args) <= len(fields) and not any(isinstance(a, ast.Starred) for a in call.args):
        call.keywords[:0] = map(ast.keyword, fields, call.args)
        call.args = []
    if any(field.validation_alias for field in fields.values()):
        values = ast.Call(ast.Name("dict"), call.args, call.keywords)
        call.func, call.args = ast.Attribute(call.func, "model_validate"), [values]
        call.keywords = [ast.keyword("by_name", ast.Constant(True))]
