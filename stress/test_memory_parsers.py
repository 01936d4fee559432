"""The parsers of memory and of causes: any input is read or refused, in proportionate time."""

import contextlib
import json
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st

from recurgent import RecurgentError, times
from recurgent.memory.codebase import chunks, config
from recurgent.memory.codebase.domain.passages import RULES
from recurgent.memory.notes import frontmatter, links, picoschema, tag_queries
from recurgent.memory.notes.edits import Edit
from recurgent.memory.notes.saved import Saved, clean
from recurgent.reasoning.tools import causal_graphs

from .test_parsers import fuzzing, slow_pieces, texts_like


def links_in(path):
    def parse(text):
        for link in links.in_file(path, text := clean(text)):
            assert text.startswith(link.written, link.start) and isinstance(link.target, str)

    return parse


def refusing(parse):
    """For a parser whose callers turn its ValueError into a message that names the file."""

    def tolerant(text):
        with contextlib.suppress(ValueError, RecursionError):
            parse(text)

    return tolerant


def section_replaced(text):
    bytes(Edit("replace_section", text, section="A").applied_to(Saved(f"## A\n{text}")))


CANVAS = (
    json.dumps({"nodes": [{"file": "a/é.md"}, {"text": '[[b|c]]\n[d](e.md) "😀"'}]})
    + '"file": "\\U0000e900"'
)
PARSERS = {
    "links": (
        links_in("a.md"),
        '---\na: "[[b\\tc]]"\nd: [[e]]\n---\n'
        "![[f#g\\|h]] [i](<j k> 'l') $$m$$ <a href='n'>\n[o]: p\n",
    ),
    "canvas": (links_in("a.canvas"), CANVAS),
    "section": (section_replaced, "a[^b]\n### C\nd\n---\n[^b]: e\n  f\n## G\r\n- ## H\n"),
    "tag query": (tag_queries.split, '(tag:a,b OR NOT -tag:c/d) AND "e f" g*'),
    "schema": (
        refusing(lambda text: picoschema.parse(frontmatter.parse(text).values, "a")),
        "---\nschema:\n  a?(array, b): C, d\n  e(enum): [f, 1]\n  g(object):\n    h: any\n---\n",
    ),
    "rules": (
        refusing(lambda text: [*RULES.passages(Path("a.md"), text)]),
        "# A\nStatus: draft\n##B (retired)\n- ~~c~~ #d\n| e | removed |\n%%f%%\n<!-- g -->\n",
    ),
    "config": (
        refusing(config.parse),
        "[index]\nignore = ['a']\n[discipline]\nMode = 'off'\ngate_window_secs = 1e3\n",
    ),
    "code": (
        lambda text: chunks.chunks_of(text, "a.py"),
        "from a import b as c\n# é\n@d\nclass E:\n  def f(g):\n    c(password='h1i2j3k4')\n",
    ),
    "document": (lambda text: chunks.chunks_of(text, "a.md"), "---\na: b\n---\n# C\nd\n===\né\n"),
    "cause": (
        causal_graphs._plain_links,
        "The heat and a b increases c-d, e -> f → g; h leads to i.",
    ),
    "time": (lambda text: times.iso(times.moment(text)), "last 1.5 weeks ago 2026-03-09T14:30+01"),
}


@pytest.mark.parametrize("name", PARSERS)
@fuzzing(100)
@hypothesis.given(st.data())
def test_text_is_read_or_refused(name, data):
    parse, sample = PARSERS[name]
    with contextlib.suppress(RecurgentError):
        parse(data.draw(texts_like(sample)))


@pytest.mark.parametrize("name", PARSERS)
def test_repeating_any_piece_costs_in_proportion(name, chance, clean_heap):
    assert not slow_pieces(*PARSERS[name], chance, 40)
