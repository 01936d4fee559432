"""The languages that are parsed, how their files are decoded, and what tree-sitter finds in them.

A language is a row of `GRAMMARS` and queries. `tags` is the grammar's own query, which captures a
`@name` with each `@definition.*` and `@reference.*`. Those in `queries/` add what it lacks:

- whole definitions as `@function`, `@type` or `@extension` (which adds to a type, or declares what
  is defined elsewhere), with a `@name` unless the node has a field for that;
- comments and the like as `@preface`;
- names as `@defines`, `@calls`, `@imports` or `@references`. One in `@mentions` is a reference only
  if its file defines or refers to it, since most are local variables;
- another name for `@name` as `@alias`, or as `@exported` if other files can import it;
- what a module exports without a name as `@default`, and its `@alias` beside that `@module`;
- variables as `@local`, and names that `tags` should not have captured as `@ignore`.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import io
import re
import tokenize
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from ...errors import UsageError
from ...storage.encoding import decode_losslessly, readable

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query


class Grammar(NamedTuple):
    """A tree-sitter package, its function that gives the language, and the queries' names."""

    package: str
    function: str
    queries: str


GRAMMARS = {
    suffix: grammar
    for suffixes, grammar in {
        ".py .pyi .pyw": Grammar("python", "language", "python"),
        ".rs": Grammar("rust", "language", "rust"),
        ".go": Grammar("go", "language", "go"),
        ".js .jsx .mjs .cjs": Grammar("javascript", "language", "ecmascript javascript jsx"),
        ".ts .mts .cts": Grammar("typescript", "language_typescript", "ecmascript typescript"),
        ".tsx": Grammar("typescript", "language_tsx", "ecmascript typescript jsx"),
        ".rb .rake .gemspec": Grammar("ruby", "language", "tags ruby"),
        ".java": Grammar("java", "language", "tags java"),
        ".c": Grammar("c", "language", "tags c"),
        # A header may be of either language, and the grammar of C++ reads nearly all of C.
        ".h .cc .cpp .cxx .hh .hpp .hxx": Grammar("cpp", "language", "tags c cpp"),
        ".cs": Grammar("c_sharp", "language", "tags c_sharp"),
    }.items()
    for suffix in suffixes.split()
}
MARKDOWN = (".md", ".markdown", ".mdx")
NOTEBOOK = ".ipynb"

# Queries take quadratic time in the depth of a tree, which generated code can make enormous.
_DEEPEST = 256
# Python's grammar takes quadratic time in a run of comments, so a long run is parsed as one line.
_COMMENTS, _LONGEST_RUN = re.compile(rb"^[ \t]*+#.*+(?:\n\s*+#.*+)++", re.MULTILINE), 200


def required(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"Indexing code needs {module}, from the `code` extra: pip install '.[code]'"
        ) from error


@functools.cache
def are_installed() -> bool:
    packages = {f"tree_sitter_{grammar.package}" for grammar in GRAMMARS.values()}
    return all(map(importlib.util.find_spec, ["tree_sitter", *packages]))


def source_text(data: bytes) -> str:
    """Text with plain newlines, from any encoding. Empty if the data is not text."""
    text = _decoded(data)
    return "" if "\0" in text else text.replace("\r\n", "\n").replace("\r", "\n")


def _decoded(data: bytes) -> str:
    # A `coding:` line can name any encoding, but UTF-8 wins over one that is out of date.
    if 0 not in data:
        with contextlib.suppress(UnicodeError):
            return data.decode("utf-8-sig")
        with contextlib.suppress(SyntaxError, UnicodeError, LookupError):
            return data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    return readable(decode_losslessly(data))


def parsed(grammar: Grammar, source: bytes) -> Node:
    language, _ = _loaded(grammar)
    from tree_sitter import Parser

    if grammar.package == "python":
        source = _COMMENTS.sub(_joined_if_long, source)
    return Parser(language).parse(source).root_node


def _joined_if_long(run: re.Match[bytes]) -> bytes:
    """The length stays, so the tree's offsets hold for the file as it is."""
    return run[0].replace(b"\n", b" ") if run[0].count(b"\n") > _LONGEST_RUN else run[0]


def matches(grammar: Grammar, tree: Node) -> list[tuple[int, dict[str, list[Node]]]]:
    from tree_sitter import QueryCursor

    cursor = QueryCursor(_loaded(grammar)[1])
    cursor.set_max_start_depth(_DEEPEST)
    return cursor.matches(tree)


@functools.cache
def _loaded(grammar: Grammar) -> tuple[Language, Query]:
    tree_sitter, package = required("tree_sitter"), required(f"tree_sitter_{grammar.package}")
    language = tree_sitter.Language(getattr(package, grammar.function)())
    patterns = (
        Path((package.__file__ or "") if name == "tags" else __file__).with_name("queries")
        / f"{name}.scm"
        for name in grammar.queries.split()
    )
    return language, tree_sitter.Query(language, "".join(map(Path.read_text, patterns)))
