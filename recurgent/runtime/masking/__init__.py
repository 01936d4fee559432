"""Applies an agent's masker to what leaves a call, such as its summary and its record.

The masker first learns the secrets that the call was given, so that it also finds them where they
turn up again without their names.
"""

from __future__ import annotations

import functools
from collections.abc import Container, Hashable
from typing import TYPE_CHECKING, Any

from ...errors import UsageError
from ...programs.policy import takes_self
from ...signatures.previews import Loss, brief
from ...signatures.secret_values import is_in_tree, learn
from ...storage.redaction import Redactor
from ...storage.secret_names import level, of_argument, of_result
from . import exactness

if TYPE_CHECKING:
    from ...programs.program import Function, Program
    from ...programs.records import Example
    from ...signatures.declaration import Declared
    from ..call import Call

_SMALL_STATE = 32
_ITEMS_SHOWN = 20
_SMALL = 10**18


class OpenCall:
    """The arguments of a call that has started and not yet ended."""

    #: The names under which the masker has learned them.
    _learned_as: tuple[str, ...] | None = None
    #: How many secrets the masker knew when `_shown` was made.
    _known = -1
    _shown: tuple[list[Any], dict[str, Any]]
    #: The log's `exact` field for `_shown`, as JSON.
    exact = exactness.AS_SHOWN

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs

    def learn(self, call: Call) -> tuple[str, ...]:
        """Show them to the masker, unless it knows them by their present names, and give those."""
        names = argument_names(call, len(self.args))
        # A call may have thousands of children, and its arguments are searched once for all.
        if names != self._learned_as:
            redact, self._learned_as, self._known = call.internals.redact, names, -1
            for value, name in zip(self.args, names, strict=True):
                learn(redact, value, name)
            for keyword, value in self.kwargs.items():
                learn(redact, value, _keyword_name(call, keyword))
        return names

    def summarise(self, call: Call) -> tuple[list[Any], dict[str, Any]]:
        redact, args = call.internals.redact, self.args
        if self._known != len(redact.known.values) or call.attempt.number or call.failures:
            is_plain = not self.kwargs and are_plain_numbers(redact, args)
            if is_plain and has_ordinary_names(call, len(args)):
                self._shown, self._known = ([*args], {}), 0
                return self._shown
            names, count = self.learn(call), len(args)
            losses: set[Loss] = set()
            shown = [*map(brief, args[:_ITEMS_SHOWN], [redact] * count, names, [losses] * count)]
            if count > _ITEMS_SHOWN:
                losses.add("cut")
                shown.append(f"... ({count:,} items)")
            keywords: dict[str, Any] = {}
            for keyword, given in self.kwargs.items():
                if len(keywords) == _ITEMS_SHOWN:
                    losses.add("cut")
                    keywords["..."] = f"{len(self.kwargs):,} items"
                    break
                if (key := redact(keyword)) != keyword:
                    losses.add("masked")
                keywords[key] = brief(given, redact, _keyword_name(call, keyword), losses)
            self._shown, self._known = (shown, keywords), len(redact.known.values)
            self.exact = self._exact(call, names, losses) if losses else exactness.AS_SHOWN
        return self._shown

    def _exact(self, call: Call, names: tuple[str, ...], losses: set[Loss]) -> str:
        if losses != {"types"} or not call.internals.log:
            return exactness.MASKED if "masked" in losses else exactness.CUT
        keywords = [_keyword_name(call, keyword) for keyword in self.kwargs]
        return exactness.with_types(call, self.args, self.kwargs, [*names, *keywords])


def are_plain_numbers(redact: Redactor, values: tuple[Any, ...]) -> bool:
    """Whether they need neither masking nor cutting, provided that their names are ordinary."""
    for value in values:
        if not ((type(value) is int or type(value) is float) and -_SMALL < value < _SMALL):
            return False
    return len(values) <= _ITEMS_SHOWN and not redact.known.values


def has_ordinary_names(call: Call, count: int) -> bool:
    """Whether no name tells of a secret in the arguments, the result or the state that it uses."""
    program, names = call.attempt.program, argument_names(call, count)
    others = of_result(call.method or ""), *(program.names_on_self if program else ())
    return not any(map(level, [*names, *others]))


open_calls: dict[Call, OpenCall] = {}


def masker(call: Call) -> Redactor:
    """The agent's masker, once it knows the secrets of this call, its callers and their state."""
    _learn_from_callers(call, thoroughly=True)
    _learn_from_open(call, thoroughly=True)
    return call.internals.redact


def learn_quickly(call: Call) -> None:
    """As `masker`, but of the state it searches only what is new or what the call has read."""
    _learn_from_open(call, thoroughly=False)


def holds_secret(call: Call, example: Example, program: Program | None) -> bool:
    """Whether a call of this method has a secret in its arguments, its result or its state."""
    named = [
        *zip(example.args, argument_names(call, len(example.args)), strict=True),
        *((tree, _keyword_name(call, keyword)) for keyword, tree in example.kwargs.items()),
    ]
    written = _named_without_class(call.method or "", example, program)
    arguments = len(named)
    named += [pair for pair in written[:arguments] if level(pair[1])] + written[arguments:]
    redact = masker(call)
    return any(is_in_tree(redact, tree, name) for tree, name in named)


def knowledge(call: Call, program: Program, count: int) -> Hashable:
    """A key that changes when `holds_secret` may, for calls of `count` positional arguments."""
    names = argument_names(call, count), _written_names(call.method or "", program.function, count)
    return call.internals.number, hash((*masker(call).known.values,)), names


def shows_secret(method: str, example: Example, program: Program | None) -> bool:
    """As `holds_secret` with no agent at hand, so that only names and shapes can tell."""
    redact, named = Redactor(), _named_without_class(method, example, program)
    return any(is_in_tree(redact, tree, name) for tree, name in named)


def _named_without_class(
    method: str, example: Example, program: Program | None
) -> list[tuple[Any, str]]:
    """The example's arguments and then its other parts, each with its name."""
    written = _written_names(method, program and program.function, len(example.args))
    return [
        *zip(example.args, written, strict=True),
        *((tree, of_argument(method, keyword)) for keyword, tree in example.kwargs.items()),
        (example.returns, of_result(method)),
        *((part, "") for part in (example.state, example.changes, example.changed_arguments)),
    ]


def as_shown(call: Call, slot: str, tree: Any) -> Any:
    """An input without the secrets that even the prompt for the first program leaves out."""
    method = call.method or ""
    if not slot.isdigit():
        name = _keyword_name(call, slot.removeprefix("self."))
    elif declared := call.internals.declaration.methods.get(method):
        name = _declared_names(declared, int(slot) + 1)[-1]
    else:
        name = _written_names(method, None, int(slot) + 1)[-1]
    try:
        return Redactor().tree(tree, name)
    except RecursionError:
        raise UsageError(f"An input of {call.title} is nested too deeply.") from None


def argument_names(call: Call, count: int) -> tuple[str, ...]:
    """The best known name of each positional argument, or "" where none is known.

    The argument of a method such as `set_password` is named after the method.
    """
    method, program = call.method or "", call.attempt.program
    if declared := call.internals.declaration.methods.get(method):
        return _declared_names(declared, count)
    names = _written_names(method, program.function if program else None, count)
    for failed in call.failures:
        # A repair may rename `password` to `p`, which makes it no less a secret.
        if failed.program:
            earlier = _written_names(method, failed.program.function, count)
            pairs = zip(names, earlier, strict=True)
            names = tuple(max(new or old, old, key=level) for new, old in pairs)
    return names


@functools.lru_cache(maxsize=1024)
def _declared_names(declared: Declared, count: int) -> tuple[str, ...]:
    parameters = declared.written_parameters
    names = [_declared_name(declared, p.name) for p in parameters if p.kind < p.VAR_POSITIONAL]
    rest = [_declared_name(declared, p.name) for p in parameters if p.kind is p.VAR_POSITIONAL]
    return _padded(declared.name, names, rest[0] if rest else "", count)


def _declared_name(declared: Declared, parameter: str) -> str:
    written = str(declared.function.__annotations__.get(parameter))
    return "secret" if "SecretStr" in written or "SecretBytes" in written else parameter


@functools.lru_cache(maxsize=1024)
def _written_names(method: str, function: Function | None, count: int) -> tuple[str, ...]:
    if function is None:
        return _padded(method, [], "", count)
    spec = function.args
    names = [each.arg for each in (*spec.posonlyargs, *spec.args)][takes_self(function) :]
    return _padded(method, names, spec.vararg.arg if spec.vararg else "", count)


def _padded(method: str, names: list[str], rest: str, count: int) -> tuple[str, ...]:
    names = [*names, *["" if rest == "args" else rest] * count][:count]
    return tuple(of_argument(method, name, at) for at, name in enumerate(names))


def _keyword_name(call: Call, keyword: str) -> str:
    declared = call.internals.declaration.methods.get(call.method or "")
    return of_argument(
        call.method or "", _declared_name(declared, keyword) if declared else keyword
    )


def _learn_from_callers(call: Call, thoroughly: bool) -> None:
    known, caller = call.internals.redact.known, call.caller
    while caller:
        _learn_from_open(caller, thoroughly)
        known.adopt(caller.internals.redact.known)
        caller = caller.caller


def _learn_from_open(call: Call, thoroughly: bool) -> None:
    if call.example_run:
        return  # The values of an example are in the docstring or the store, and so no secrets.
    if opened := open_calls.get(call):
        opened.learn(call)
    _learn_from_state(call, None if thoroughly else ())


def _learn_from_state(call: Call, changed: Container[str] | None) -> None:
    """Search the entries that are new, and those that may have `changed` in place: None is all."""
    internals, redact = call.internals, call.internals.redact
    is_committed = not (call.parent or call.transaction.writes)
    state = internals.state if is_committed else call.transaction.snapshot(internals)
    seen = redact.state_seen
    if changed is None:
        seen = {}
    if len(state) <= _SMALL_STATE or len(state) > 2 * len(seen):
        entries = state.copy()
        redact.state_seen = entries
    else:
        entries = {key: state.get(key) for key in call.keys_read}
    for key, value in entries.items():
        if type(value) is float or (type(value) is int and not level(key)):
            continue
        if seen.get(key) is not value or (changed and key in changed):
            learn(redact, value, key)


def look_ahead(call: Call) -> None:
    """Summarise the arguments now, while the program runs and has yet to change them."""
    if (opened := open_calls.get(call)) and not call.example_run:
        opened.summarise(call)


def summary(
    call: Call, opened: OpenCall, value: Any, failure: BaseException | None
) -> dict[str, Any]:
    """The method, arguments and result of a call that has ended, as short and masked JSON data."""
    internals, caller = call.internals, call.caller
    redact, result_name = internals.redact, of_result(call.method or "")
    if call.batch_size and not redact.known.values:
        # The results of a `map` are alike. While no secret has turned up, those in the log will do.
        learn(redact, value and value[:_ITEMS_SHOWN], result_name)
    else:
        learn(redact, value, result_name)
    if failure or internals.settings.debug:
        _learn_from_state(call, None)
    elif internals.state or caller:
        _learn_from_state(call, call.keys_read)
    if caller:
        _learn_from_callers(call, thoroughly=False)
    args, kwargs = opened.summarise(call)
    if caller:
        caller.internals.redact.known.adopt(redact.known)
    result = brief(value, redact, result_name)
    return {"method": call.method, "args": args, "kwargs": kwargs, "result": result}
