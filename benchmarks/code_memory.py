"""The speed and the quality of a codebase's memory, each beside a peer.

    python benchmarks/code_memory.py speed [meaning]
    python benchmarks/code_memory.py quality FOLDER benchmarks/gold/rich.toml

`speed` works on a copy of this Python's standard library, without its tests, and needs ripgrep.
The bare indexer parses each file and inserts its text into FTS5. Recalls go to a running
`recurgent mcp` over stdio, and ripgrep looks for any of the same words. Peers take turns, and
medians are shown. With `meaning`, the library is then embedded, which takes minutes, and recalls
are timed again. `quality` asks a gold file's questions by words, then with embeddings, and so
does plain BM25 over functions.
"""

import ast
import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import tree_sitter_python
from tree_sitter import Language, Parser

from recurgent.memory.codebase import evaluation, index
from recurgent.memory.codebase.root import Root
from recurgent.search.words import STOP_WORDS, parts

ROUNDS, RECALLS, TOP = 3, 15, 5
RECURGENT = [sys.executable, "-m", "recurgent"]
QUERIES = [
    "urlsplit",
    "ThreadPoolExecutor",
    "parse_args",
    "how are cookies expired",
    "where is a zip file's central directory read",
    "retry a system call after a signal",
    "what creates a temporary directory and removes it",
    "how does the event loop schedule a callback for later",
    "return the default value if the name is not set",
    "convert a string to a date",
]


def timed(work, *arguments, **keywords):
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


def copy_of_library(tree):
    library = Path(sysconfig.get_path("stdlib"))
    for path in library.rglob("*.py"):
        relative = path.relative_to(library)
        if not {"test", "tests", "idle_test", "site-packages"} & set(relative.parts):
            (tree / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tree / relative)


def bare_index(tree, path):
    parser, database = Parser(Language(tree_sitter_python.language())), sqlite3.connect(path)
    database.execute("CREATE VIRTUAL TABLE files USING fts5(body, tokenize=porter)")
    for file in tree.rglob("*.py"):
        parser.parse(data := file.read_bytes())
        database.execute("INSERT INTO files VALUES (?)", [data.decode(errors="replace")])
    database.commit()
    database.close()


def indexing(scratch, tree):
    bare, full, again, command = [], [], [], []
    for round in range(ROUNDS):
        root = Root(scratch / f"memory-{round}")
        root.create()
        root.config.write_text("[index]\nembeddings = false")
        bare.append(timed(bare_index, tree, scratch / f"bare-{round}.db"))
        full.append(timed(index.update, root, tree))
        edit(tree / "argparse.py")
        again.append(timed(index.update, root, tree))
        edit(tree / "argparse.py")
        arguments = [*RECURGENT, "index", tree, "--root", root.path]
        command.append(timed(subprocess.run, arguments, check=True, stdout=subprocess.DEVNULL))
    bare, full, again, command = map(statistics.median, (bare, full, again, command))
    print(index.update(root, tree))
    print(f"first index: {full:.2f} s, bare {bare:.2f} s: {full / bare:.2f}x (target 3x)")
    print(
        f"one file changed: {again * 1000:.0f} ms: {again / full:.1%} of the first (target 5%), "
        f"{again / bare:.1%} of bare; {command * 1000:.0f} ms as a command, start included"
    )
    return root


def edit(path):
    path.write_bytes(path.read_bytes() + b"\n# edited\n")


def recalling(root, tree, seconds_to_load=0):
    command = [*RECURGENT, "mcp", "--tools", "thoth", "--root", root.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())["result"] if "id" in message else None

        def recall(query):
            call = {"name": "thoth_recall", "arguments": {"query": query}}
            assert send(id=1, method="tools/call", params=call)["structuredContent"]["chunks"]

        client = {"name": "benchmark", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        send(id=0, method="initialize", params=hello)
        send(method="notifications/initialized")
        recall("warm")
        time.sleep(seconds_to_load)
        rows = []
        for query in QUERIES:
            words = [word for word in query.split() if word not in STOP_WORDS]
            ripgrep = ["rg", "--line-number", "--ignore-case", "|".join(words), tree]
            times = [
                (timed(recall, query), timed(subprocess.run, ripgrep, stdout=subprocess.PIPE))
                for _ in range(RECALLS)
            ]
            rows.append([1000 * statistics.median(each) for each in zip(*times, strict=True)])
            print(f"  {rows[-1][0]:5.1f} ms, ripgrep {rows[-1][1]:5.1f} ms  {query}")
    ours, theirs = map(statistics.median, zip(*rows, strict=True))
    print(
        f"recall: {ours:.1f} ms, ripgrep {theirs:.1f} ms: {ours / theirs:.2f}x (target 1x); "
        f"at worst {max(a / b for a, b in rows):.2f}x"
    )


def plain_bm25(tree, questions):
    """One document a function, with the same stemming and stop words."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE f USING fts5(path UNINDEXED, body, tokenize=porter)")
    for path in sorted(tree.rglob("*.py")):
        lines = path.read_text().split("\n")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                body = "\n".join(lines[node.lineno - 1 : node.end_lineno])
                database.execute("INSERT INTO f VALUES (?, ?)", (str(path), body))
    right = 0
    for question in questions:
        words = " OR ".join(f'"{w}"' for w in parts(question.q.lower()) if w not in STOP_WORDS)
        hits = database.execute("SELECT * FROM f(?) ORDER BY rank LIMIT ?", (words, TOP))
        right += any(question.is_answered_by(*hit) for hit in hits)
    return right


def quality(scratch, tree, gold):
    root = Root(scratch / "memory")
    root.create()
    for embeddings in ("false", "true"):
        root.config.write_text(f"[index]\nembeddings = {embeddings}")
        print(f"embeddings = {embeddings}: {timed(index.update, root, tree):.1f} s", flush=True)
        subprocess.run([*RECURGENT, "eval", "--gold", gold, "-k", str(TOP), "--root", root.path])
    questions = evaluation.questions(gold)
    print(f"plain BM25 over functions: {plain_bm25(tree, questions)} of {len(questions)}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["RECURGENT_HOME"] = str(scratch / "home")
        match sys.argv[1:]:
            case ["speed", *more] if more in ([], ["meaning"]):
                copy_of_library(tree := scratch / "library")
                recalling(root := indexing(scratch, tree), tree)
                if more:
                    root.config.write_text("[index]\nembeddings = true")
                    print(f"embedding: {timed(index.update, root, tree):.0f} s")
                    recalling(root, tree, seconds_to_load=10)
            case ["quality", tree, gold]:
                quality(scratch, Path(tree), Path(gold))
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    main()
