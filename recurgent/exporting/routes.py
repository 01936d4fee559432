"""Picks among a method's programs as an agent does: by the call's shape, kinds and state."""

from __future__ import annotations

import ast
import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..admin.catalog import Listing
from ..errors import InvalidCodeError
from ..programs.program import Program
from ..signatures.contract import Shape


class Route(NamedTuple):
    """A program, and the calls that go to it rather than to another of its method."""

    shape: Shape
    program: Program
    needs: list[str]
    kinds: dict[str, list[str]]


def routes_of(found: list[tuple[Listing, Program]]) -> list[Route]:
    """The routes of one method, in the order of `found`, without those that no call reaches."""
    routes: list[Route] = []
    for listing, program in found:
        shape = listing.method_store.key[2:4]
        rivals = [each for each, _ in found if each.method_store.key[2:4] == shape]
        common = set.intersection(*({*each.stored.needs} for each in rivals))
        kinds = _kinds(listing)
        places = {place for each in rivals for place in _telling_places(kinds, _kinds(each))}
        needs = sorted({*listing.stored.needs} - common)
        route = Route(shape, program, needs, {place: kinds[place] for place in sorted(places)})
        if not any(_covers(earlier, route) for earlier in routes):
            routes.append(route)
    return routes


def _kinds(listing: Listing) -> dict[str, list[str]]:
    confirmed = listing.stored.entry.current.confirmed
    return confirmed.kinds if confirmed else {}


def _telling_places(ours: dict[str, list[str]], theirs: dict[str, list[str]]) -> list[str]:
    """One place at which two programs have no kind in common, or else all at which they differ."""
    places = [place for place in ours if theirs.get(place, ours[place]) != ours[place]]
    # A row's named key says more than all of its values do.
    places.sort(key=lambda place: (place.count("[") + place.count("."), "['" not in place, place))
    return [place for place in places if {*ours[place]}.isdisjoint(theirs[place])][:1] or places


def _covers(earlier: Route, later: Route) -> bool:
    is_wider = earlier.kinds in ({}, later.kinds) and {*earlier.needs} <= {*later.needs}
    return earlier.shape == later.shape and is_wider


def router(name: str, header: str | None, routes: list[Route], calls: dict[str, str]) -> str:
    """A method that hands its call on. `calls` has each program's call, with `{}` for arguments."""
    if header is None:
        header, passed = f"def {name}(self, /, *args, **kwargs):", "*args, **kwargs"
        lines = ["shape = len(args), sorted(kwargs)", *_untyped(routes, calls, passed)]
    else:
        lines = [*_declared(ast.parse(f"{header}\n    ...").body[0], routes, calls)]
    if not lines[-1].startswith("return"):
        lines.append(f"raise TypeError('{name}() has no program for such arguments')")
    return "\n    ".join([header, *lines])


def _untyped(routes: list[Route], calls: dict[str, str], passed: str) -> Iterator[str]:
    stored = {route.shape for route in routes}
    for route in sorted(routes, key=lambda route: route.shape):
        shapes: dict[tuple[str, ...], list[Any]] = {}
        for shape, slots in _spellings(route):
            if shape == route.shape or shape not in stored:
                shapes.setdefault(_tests(route, slots), []).append((shape[0], [*shape[1]]))
        for tests, same in shapes.items():
            is_shape = f"shape in {same}" if same[1:] else f"shape == {same[0]}"
            yield from _branch([is_shape, *tests], calls[route.program.id].format(passed))


def _spellings(route: Route) -> Iterator[tuple[Shape, dict[str, str]]]:
    """Each shape that fills the same parameters, with the source of each of the route's slots."""
    places = route.program.places(route.shape)
    names = [name if slot is None else slot for name, slot in places.values()]
    spec = route.program.function and route.program.function.args
    order = (
        [arg.arg for arg in [*spec.posonlyargs, *spec.args] if arg.arg != "self"] if spec else []
    )
    for count in range(len(places) + 1):
        keywords = {name for name in names if isinstance(name, str)} - {*order[:count]}
        shape = count, tuple(sorted(keywords))
        with contextlib.suppress(InvalidCodeError):
            own = {place: slot for slot, place in route.program.places(shape).items()}
            if own.keys() == {*places.values()}:
                yield shape, {str(slot): _argument(own[place]) for slot, place in places.items()}


def _argument(slot: int | str) -> str:
    return f"args[{slot}]" if isinstance(slot, int) else f"kwargs[{slot!r}]"


def _declared(function: Any, routes: list[Route], calls: dict[str, str]) -> Iterator[str]:
    spec = function.args
    named = [arg.arg for arg in [*spec.posonlyargs, *spec.args][1:]]
    only = [arg.arg for arg in spec.kwonlyargs]
    passed = named + [f"*{spec.vararg.arg}" for _ in filter(None, [spec.vararg])]
    passed += [f"{name}={name}" for name in only] + ([f"**{spec.kwarg.arg}"] if spec.kwarg else [])
    # A call of a shape that no program was written for goes to that of the largest.
    last = max(route.shape for route in routes)
    for route in sorted(routes, key=lambda route: route.shape):
        count, keywords = route.shape[0] - len(named), sorted({*route.shape[1]} - {*only})
        values = [*named, *(f"{spec.vararg.arg}[{index}]" for index in range(count))]
        slots = {str(index): value for index, value in enumerate(values)}
        slots |= {
            key: key if key in only else f"{spec.kwarg.arg}[{key!r}]" for key in route.shape[1]
        }
        tests = [*_tests(route, slots)]
        if route.shape != last or tests:
            tests[:0] = [f"len({spec.vararg.arg}) == {count}"] if spec.vararg else []
            tests[:0] = [f"sorted({spec.kwarg.arg}) == {keywords}"] if spec.kwarg else []
        yield from _branch(tests, calls[route.program.id].format(", ".join(passed)))


def _tests(route: Route, slots: dict[str, str]) -> tuple[str, ...]:
    def start(place: str) -> str:
        return re.split(r"(?<!^self)[.\[]", place)[0]

    tests = [f"{key!r} in vars(self)" for key in route.needs]
    for slot, places in itertools.groupby(sorted(route.kinds, key=start), start):
        value = slots.get(slot) or f"vars(self).get({slot.removeprefix('self.')!r})"
        kinds = {place.removeprefix(slot): route.kinds[place] for place in places}
        tests.append(f"_has_kinds({value}, {kinds})")
    return tuple(tests)


def _branch(tests: list[str], call: str) -> list[str]:
    return [f"if {' and '.join(tests)}:", f"    return {call}"] if tests else [f"return {call}"]
