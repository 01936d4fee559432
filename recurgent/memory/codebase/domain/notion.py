"""Rules from the pages of a Notion database."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

from ....errors import UsageError
from .rules import BODY_LIMIT, Problem, Rule
from .service import MALFORMED, Rejected, Service

_URL, _VERSION = "https://api.notion.com/v1", "2025-09-03"
_PAGES = "https://www.notion.so/"
_ID = re.compile(r"([0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})/?\Z", re.IGNORECASE)
_DEEPEST = 30
# The rule's title is the file's one first-level heading.
_PREFIXES = {
    "heading_1": "## ",
    "heading_2": "### ",
    "heading_3": "#### ",
    "heading_4": "##### ",
    "bulleted_list_item": "- ",
    "numbered_list_item": "1. ",
    "to_do": "- [ ] ",
    "quote": "> ",
    "callout": "> ",
}
_INDENTS = {"bulleted_list_item": "  ", "numbered_list_item": "   ", "to_do": "  "}
# Subpages are not part of a rule, and Notion refuses to list what an unsupported block holds.
_UNOPENED = ("child_page", "child_database", "unsupported")


def id_of(database: str) -> str:
    """The bare id in a database's id or address, or in the id of one of its data sources."""
    if not (id := _ID.search(re.split("[?#]", database.strip())[0])):
        raise UsageError("Give a Notion database's address, or its id of 32 hexadecimal digits.")
    return id[1].replace("-", "").lower()


def rounded(since: datetime) -> datetime:
    """Notion rounds the time of an edit down to the minute, so a later edit can seem earlier."""
    return since.replace(second=0, microsecond=0)


def rules(id: str, since: datetime | None = None) -> Iterator[Rule | Problem]:
    with Service("Notion", _URL, {"Notion-Version": _VERSION}) as notion:
        try:
            sources = [each["id"] for each in notion.ask(f"databases/{id}")["data_sources"]]
        except Rejected:
            sources = [id]
        for source in sources:
            yield from _rules(notion, source, since)


def _rules(notion: Service, source: str, since: datetime | None) -> Iterator[Rule | Problem]:
    path, edited = f"data_sources/{quote(source, safe='')}/query", "last_edited_time"
    # The oldest come first, so that --since can take up where a cut list ended.
    query = {"page_size": 100, "sorts": [{"timestamp": edited, "direction": "ascending"}]}
    if since:
        query["filter"] = {"timestamp": edited, edited: {"on_or_after": since.isoformat()}}
    for batch in notion.pages(
        lambda cursor: notion.ask(path, query | ({"start_cursor": cursor} if cursor else {})),
        _next_cursor,
    ):
        for page in batch["results"]:
            if page["object"] == "page" and not (page.get("in_trash") or page.get("archived")):
                try:
                    yield _rule(notion, page)
                except (Rejected, *MALFORMED) as error:
                    yield Problem.of(str(page["id"]), error)
        is_incomplete = (batch.get("request_status") or {}).get("type") == "incomplete"
        if is_incomplete and not batch["has_more"]:
            yield Problem(source, "Notion cut the list short. Get the newer rules with --since")


def _rule(notion: Service, page: dict[str, Any]) -> Rule:
    properties = {name.strip().lower(): value for name, value in page["properties"].items()}
    context = _word(properties.get("thoth.context", {}))
    tags = properties.get("thoth.tags", {}).get("multi_select") or ()
    return Rule(
        id=page["id"],
        source_uri=page.get("url") or "",
        context=context,
        kind=_word(properties.get("thoth.kind", {})),
        title="".join(_marked(each.get("title")) for each in properties.values()),
        # A page that has not opted in is not even read.
        body=_body(notion, page["id"]) if context.strip() else "",
        updated_at=page["last_edited_time"],
        tags=[tag["name"] for tag in tags],
    )


def _body(notion: Service, parent: str, depth: int = 0) -> str:
    if depth > _DEEPEST:
        raise ValueError(f"its blocks are nested more than {_DEEPEST} deep")
    path, text = f"blocks/{quote(parent, safe='')}/children", ""
    for batch in notion.pages(
        lambda cursor: notion.ask(path, page_size=100, start_cursor=cursor), _next_cursor
    ):
        for block in batch["results"]:
            kind = block["type"]
            parts = [_markdown(kind, block.get(kind) or {})]
            if block.get("has_children") and kind not in _UNOPENED:
                children = _body(notion, block["id"], depth + 1)
                parts.append(textwrap.indent(children, _INDENTS.get(kind, "")))
            if kind == "table_row" and not text:
                parts[0] += "\n|" + " --- |" * len(block[kind]["cells"])
            if written := "\n\n".join(filter(None, parts)):
                text += written + ("\n" if kind == "table_row" else "\n\n")
            if len(text) > BODY_LIMIT:
                raise ValueError(f"it is longer than {BODY_LIMIT:,} characters")
    return text.rstrip()


def _markdown(kind: str, content: dict[str, Any]) -> str:
    if kind == "code":
        text = _plain(content.get("rich_text"))
        fence = "`" + max(["``", *re.findall("`+", text)], key=len)
        return f"{fence}{content.get('language', '')}\n{text}\n{fence}"
    if kind == "table_row":
        cells = (_marked(cell).replace("|", r"\|").replace("\n", " ") for cell in content["cells"])
        return f"| {' | '.join(cells)} |"
    if text := _marked(content.get("rich_text")):
        return ("- [x] " if content.get("checked") else _PREFIXES.get(kind, "")) + text
    # Links to uploaded files are left out: they are signed, and differ at each request.
    others = [content.get(name) for name in ("title", "expression", "url")]
    others.append((content.get("external") or {}).get("url"))
    if kind == "link_to_page" and (target := content.get("page_id") or content.get("database_id")):
        others.append(_PAGES + target.replace("-", ""))
    words = [_marked(content.get("caption")), *others]
    return " ".join(word for word in words if word and isinstance(word, str))


def _next_cursor(batch: dict[str, Any]) -> str | None:
    return batch["next_cursor"] if batch["has_more"] else None


def _word(value: dict[str, Any]) -> str:
    return (value.get("select") or {}).get("name") or _plain(value.get("rich_text"))


def _marked(rich_text: list[dict[str, Any]] | None) -> str:
    """Markdown with only the marks that change what a rule says: struck-out text, and links."""
    text = ""
    for part in rich_text or ():
        words = marked = part["plain_text"].strip()
        if part.get("href") and part["href"] != words:
            marked = f"[{marked}]({part['href']})"
        if (part.get("annotations") or {}).get("strikethrough"):
            marked = f"~~{marked}~~"
        text += part["plain_text"].replace(words, marked, bool(words))
    return text


def _plain(rich_text: list[dict[str, Any]] | None) -> str:
    return "".join(part["plain_text"] for part in rich_text or ())
