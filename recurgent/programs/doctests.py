"""Runs the examples in a declared method's docstring.

Their text is the user's own, so it runs here; each call that it makes runs in the sandbox.
doctest's own runner is not used, because it swaps `sys.stdout` under every thread.
"""

from __future__ import annotations

import ast
import contextlib
import datetime
import decimal
import functools
import io
import re
from collections.abc import Callable
from typing import Any

from ..errors import RecurgentError, UsageError
from ..sandbox.shared import data, syntax
from ..signatures.declaration import Declared
from ..signatures.previews import cut
from .comparison import same

_PROGRAM_FAILURES = ("execution", "contract_violation", "refused", "timeout", "invalid_code")


def is_failure_of_program(error: RecurgentError) -> bool:
    """Whether the error fails an example. Any other, such as a spent budget, ends the call."""
    return error.error_type in _PROGRAM_FAILURES and not error.needs_a_person


def parse(declared: Declared) -> list[Any]:
    import doctest

    try:
        found = doctest.DocTestParser().get_examples(declared.doc, declared.name)
        found = [example for example in found if not example.options.get(doctest.SKIP)]
        for example in found:
            syntax.parse(example.source)
    except (ValueError, SyntaxError) as error:
        where = declared.function.__qualname__
        raise UsageError(f"An example in the docstring of {where} is malformed: {error}") from None
    return found


def first_failure(
    declared: Declared,
    agent: Any,
    is_failure: Callable[[RecurgentError], bool] = is_failure_of_program,
) -> str | None:
    """What the first failing example expected and got, with `self` as the given agent.

    Any other error of Recurgent's is raised.
    """
    names = declared.names | {"self": agent, declared.name: getattr(agent, declared.name)}
    for example in parse(declared):
        source, output = example.source.strip(), io.StringIO()
        names["print"] = functools.partial(print, file=output)
        try:
            value = _evaluate(example.source, names)
        except NameError as error:
            raise UsageError(f"The example `{source}` cannot run: {error}.") from None
        except Exception as error:
            if _is_expected(example, error):
                continue
            if isinstance(error, RecurgentError) and not is_failure(error):
                raise
            got = f"{type(error).__name__}: {error}"
        else:
            got = output.getvalue() + ("" if value is None else f"{value!r}\n")
            if value is not None:
                names["_"] = value
            if not example.exc_msg and _is_wanted(example, value, got, names):
                continue
        want = (example.exc_msg or example.want).strip() or "no error, and not False"
        return f"the example `{source}`: expected {want}, got {cut(got.strip() or 'None', 1000)}"
    return None


def _evaluate(source: str, names: dict[str, Any]) -> Any:
    tree = _WithoutAwait().visit(syntax.parse(source))
    match tree.body:
        case [ast.Expr(expression)]:
            return eval(compile(ast.Expression(expression), "<example>", "eval"), names)
    exec(compile(tree, "<example>", "exec"), names)
    return None


class _WithoutAwait(ast.NodeTransformer):
    """Removes `await`, since in an example even an `async def` method gives its value."""

    def visit_Await(self, node: ast.Await) -> Any:
        return self.visit(node.value)

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> Any:
        return node


def _is_expected(example: Any, error: Exception) -> bool:
    expected = re.match(r"(?:\w+\.)*(\w+)", example.exc_msg or "")
    raised = {getattr(error, "exception", None), *(kind.__name__ for kind in type(error).__mro__)}
    return expected is not None and expected[1] in raised


def _is_wanted(example: Any, value: Any, got: str, names: dict[str, Any]) -> bool:
    import doctest

    if not example.want:
        # An example with no output prepares the next, or is a claim such as `f(2) == 4`.
        is_false = data.plain(value, 0) is False
        return not is_false or not re.search("==|!=| is | in |[<>]", example.source)
    flags = doctest.NORMALIZE_WHITESPACE if not isinstance(value, str) else 0
    flags |= doctest.DONT_ACCEPT_TRUE_FOR_1
    flags |= sum(flag for flag, on in example.options.items() if on and not flag & flags)
    # A dataclass that was defined in a function puts that function's name in its repr.
    texts = got, got if isinstance(value, str) else re.sub(r"\b(?:\w+\.)+<locals>\.", "", got)
    if any(doctest.OutputChecker().check_output(example.want, text, flags) for text in texts):
        return True
    # Quotes, the order of a set, the last bits of a float and a field that is at its default are
    # not what an example is about. The text is the user's own, as the example is.
    classes = {name: each for name, each in names.items() if isinstance(each, type)}
    with contextlib.suppress(Exception):
        wanted = re.sub(r"<(\w+\.\w+): [^<>]*>", r"\1", example.want.strip())
        if not isinstance(value, str) and "..." not in wanted:
            scope = {"__builtins__": {"set": set, "frozenset": frozenset}, "datetime": datetime}
            return same(eval(wanted, {"Decimal": decimal.Decimal} | classes | scope), value)
        return same(ast.literal_eval(example.want.strip()), value)
    return False
