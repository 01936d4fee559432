"""`recurgent init`, `index`, `watch`, `query` and `eval`."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import UsageError
from ..notices import Progress, inert, notice
from . import options

if TYPE_CHECKING:
    from ..memory.codebase.index import Update
    from ..memory.codebase.root import Root

Tree = Annotated[Path, typer.Argument(help="A folder or file.")]
TopK = Annotated[int, typer.Option("--top-k", "-k", min=1, max=64, help="How many hits.")]


def init(root: options.Root = None) -> None:
    """Make this codebase's memory folder.

    Files that exist are left as they are.
    """
    from ..memory.codebase.scaffold import initialize

    folder = options.root_at(root)
    made = ", ".join(path.name for path in initialize(folder))
    print(inert(f"{folder.path}: " + (f"wrote {made}" if made else "nothing was missing")))


def index(path: Tree = Path(), root: options.Root = None, as_json: options.Json = False) -> None:
    """Index this codebase for recall.

    Only changed files are read again.
    """
    _show(_indexed(options.root_at(root), path), as_json)


def watch(path: Tree = Path(), root: options.Root = None) -> None:
    """Index, and go on doing so as files change, until interrupted."""
    from ..memory.codebase.watching import changes

    folder = options.root_at(root)
    with contextlib.suppress(KeyboardInterrupt):
        _show(_indexed(folder, path))
        for _ in changes(folder, path.resolve()):
            try:
                if (summary := _indexed(folder, path)).changed or summary.removed:
                    _show(summary)
            except UsageError as error:  # A half-edited config must not end the watch.
                notice(str(error))


@options.with_settings("model")
def query(
    text: Annotated[list[str], typer.Argument(help="A question, words or a symbol.")],
    top_k: TopK = 8,
    answer: Annotated[bool, typer.Option("--answer", help="Add a model's cited answer.")] = False,
    neighbours: Annotated[
        int, typer.Option(min=0, max=10**6, help="How many callers and so on, with --json.")
    ] = 8,
    root: options.Root = None,
    as_json: options.Json = False,
    *,
    settings: options.Chosen,
) -> None:
    """Recall this codebase's code, facts, lessons, skills and rules."""
    from ..memory.codebase.code_tools import heading, thoth_recall

    with options.serving("query", settings, str(_existing(root).path)):
        found = thoth_recall(" ".join(text), top_k, answer, neighbours)
    if as_json:
        print(json.dumps(found.model_dump()))
    else:
        hits = [f"{heading(hit)}\n    {hit.preview}" for hit in found.chunks]
        if found.synthesized:
            print(inert(found.synthesized), end="\n\n")
        print(inert("\n".join(hits)) or "Nothing matches.")


def evaluate(
    gold: Annotated[Path, typer.Option(metavar="FILE", help="Questions and what should be found.")],
    top_k: TopK = 8,
    root: options.Root = None,
    as_json: options.Json = False,
) -> None:
    """Measure recall against a gold file.

    Without --json, a miss makes the exit status 1.
    """
    from ..memory.codebase import evaluation

    with Progress("Asking") as progress:
        report = evaluation.evaluate(_existing(root), gold, top_k, progress.update)
    if as_json:
        print(json.dumps(report.model_dump()))
        return
    for verdict in report.queries:
        print(inert(f"{'hit ' if verdict.hit else 'MISS'}  {verdict.q}"))
    print(f"{report.hits} of {report.total} in the top {top_k} ({report.precision_at_k:.0%})")
    raise typer.Exit(int(report.hits < report.total))


def _existing(chosen: str | None) -> Root:
    """A recall makes the project's own memory, but a folder that was named may be misspelt."""
    from ..memory.codebase.scope import default_folder

    root = options.root_at(chosen)
    if not root.path.is_dir() and (chosen or not default_folder(root)):
        raise UsageError(
            f"There is no memory at {root.path}. Run `recurgent index`, or give --root."
        )
    return root


def _indexed(root: Root, path: Path) -> Update:
    from ..memory.codebase.index import update

    with Progress("Indexing") as progress:
        return update(root, path, progress.update)


def _show(summary: Update, as_json: bool = False) -> None:
    print(json.dumps(summary.counts()) if as_json else inert(str(summary)), flush=True)
