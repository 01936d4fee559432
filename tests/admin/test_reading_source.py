"""What `check` reads from source, without running it, agrees with what Python makes of it."""

import ast
import tempfile
import typing
from decimal import Decimal
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from recurgent.admin.checking.class_source import Source, files_with_agents
from recurgent.admin.checking.uses import Uses
from recurgent.programs.program import check
from recurgent.signatures.outlines import annotation

HEAD = "from typing import Annotated, List, Literal, Optional, Union\nfrom decimal import Decimal\n"
NAMES = vars(typing) | {"Decimal": Decimal, "Alias": int}
FORMS = [
    "list[{}]",
    "List[{}]",
    "Optional[{}]",
    "Union[{}, bytes]",
    "Annotated[{}, 1]",
    "tuple[{}, ...]",
]
PLAIN = st.sampled_from(["int", "str", "Decimal", "Literal['a', 1]", "int | None", "Alias"])
ANNOTATIONS = st.recursive(PLAIN, lambda it: st.builds(str.format, st.sampled_from(FORMS), it))
PARTS = st.sampled_from(["a", "b", "self", "self.c", "context['c']", "Agent('d')", "None"])
SHAPES = ["[{}]", "{}.get(1)", "{}.delegate('e')", "f({})", "({} or a)", "{}.remember()", "{}[0]"]
VALUES = st.recursive(PARTS, lambda it: st.builds(str.format, st.sampled_from(SHAPES), it))
STEPS = ["a = {}", "b = {}", "self.c = {}", "a, b = {}", "for a in {}: a.g()", "return {}.h(b)"]


def source_of(data):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "it.py")).write_bytes(data)
        files_with_agents([path])
        return Source(path)


@settings(max_examples=150)
@given(ANNOTATIONS, ANNOTATIONS)
def test_an_annotation_plainly_differs_only_if_it_does(now, before):
    def change(written, stored):
        header = f"def f(self, x: {annotation(eval(stored, dict(NAMES)))}): ..."
        source = source_of(f"{HEAD}Alias = int\ndef f(self, x: {written}): ...".encode())
        return source.signature_change(source.tree.body[-1], ast.parse(header).body[0])

    assert change(now, now) is None
    if change(now, before):
        assert annotation(eval(now, dict(NAMES))) != annotation(eval(before, dict(NAMES)))


@given(st.binary(max_size=40) | st.text(max_size=40).map(lambda it: f"class A(B):{it}".encode()))
def test_any_file_can_be_looked_at(data):
    assert all(kind.name for kind in source_of(data).classes)


@given(st.lists(st.builds(str.format, st.sampled_from(STEPS), VALUES), min_size=1, max_size=5))
def test_variables_that_lead_to_each_other_are_followed_to_an_end(steps):
    code = "def f(b): return b\ndef run(self, a=None):\n    " + "\n    ".join(steps)
    uses = Uses(check(code, "run"))
    assert {use.method for use in uses.methods()} <= {"c", "g", "get", "h"}
