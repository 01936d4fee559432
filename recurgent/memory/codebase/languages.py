"""Which files are indexed, how they are decoded, and what tree-sitter captures in them.

A language's queries, in `queries/`, capture whole definitions as `@function`, `@type` or
`@extension` (which adds to a type); comments and the like as `@preface`; and names as `@defines`,
`@calls`, `@imports` or `@references`. A name in `@mentions` is a reference only if its file
defines or refers to it, since most are local variables.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import io
import tokenize
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from ...errors import UsageError
from ...storage.encoding import decode_losslessly, readable

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query


class Grammar(NamedTuple):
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
    }.items()
    for suffix in suffixes.split()
}
MARKDOWN = (".md", ".markdown", ".mdx")
#: Searched by their words alone. Data and key files are left out on purpose.
PLAIN = """
    .txt .rst .adoc .toml .yaml .yml .sql .proto .graphql .tf .sh .bash .ps1 .html .css .scss .vue
    .svelte .c .h .cc .cpp .hpp .cs .java .kt .scala .swift .m .rb .php .lua .ex .exs .dart .zig
    """.split()  # noqa: SIM905
SUFFIXES = frozenset([*GRAMMARS, *MARKDOWN, *PLAIN])

# Queries take quadratic time in the depth of a tree, which generated code can make enormous.
_DEEPEST = 256


def required(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"Indexing code needs {module}, from the `code` extra: pip install '.[code]'"
        ) from error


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


def captures(grammar: Grammar, source: bytes) -> dict[str, list[Node]]:
    language, query = _loaded(grammar)
    from tree_sitter import Parser, QueryCursor

    cursor = QueryCursor(query)
    cursor.set_max_start_depth(_DEEPEST)
    return cursor.captures(Parser(language).parse(source).root_node)


@functools.cache
def _loaded(grammar: Grammar) -> tuple[Language, Query]:
    tree_sitter, package = required("tree_sitter"), required(f"tree_sitter_{grammar.package}")
    language = tree_sitter.Language(getattr(package, grammar.function)())
    folder = Path(__file__).with_name("queries")
    patterns = "".join((folder / f"{name}.scm").read_text() for name in grammar.queries.split())
    return language, tree_sitter.Query(language, patterns)
