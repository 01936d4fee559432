"""Groups of tools as subcommands, made from their manifests when one is asked for."""

from __future__ import annotations

import contextlib
import json
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import typer
from typer.core import TyperCommand, TyperGroup

from ..notices import inert
from . import options, tool
from .interrupts import raise_if_pressed

View = Callable[[dict[str, Any]], str]

#: A prefix that keeps text from being parsed as an option. No real argument can hold it.
_TEXT = "\0"


class ToolCommands(TyperGroup):
    """A subcommand for each tool and prompt of `groups`, beside those that were written."""

    groups: ClassVar[tuple[str, ...]] = ()
    #: A shorter name for a tool's command. The tool's own name works too.
    short_names: ClassVar[Mapping[str, str]] = {}
    #: Further spellings of a field's option.
    flags: ClassVar[Mapping[str, str]] = {}
    #: An optional field that may follow a tool's required ones without its option.
    last_words: ClassVar[Mapping[str, str]] = {}
    #: How a person is shown the reply of a tool that has no text of its own.
    views: ClassVar[Mapping[str, View]] = {}

    def list_commands(self, ctx: Any) -> list[str]:
        return [*self._generated(), *self.commands]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        for name, command in self._generated().items():
            if _dashed(cmd_name) in (name, _dashed(command.entry["name"])):
                return command.build(name, self.flags)
        return None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        # Markdown often begins with a dash, and no option's name holds a space.
        marked = [_TEXT + arg if re.match(r"-[^=\s]*\s", arg) else arg for arg in args]
        is_generated = bool(args) and args[0] not in self.commands
        return super().resolve_command(ctx, marked if is_generated else args)

    def _generated(self) -> dict[str, _Command]:
        from ..tools.groups import manifest

        found: dict[str, _Command] = {}
        for kind in ("tools", "prompts"):
            for entry in (entry for group in self.groups for entry in manifest(group, kind)):
                name = self.short_names.get(entry["name"], _dashed(entry["name"]))
                view, last = self.views.get(entry["name"]), self.last_words.get(entry["name"])
                found.setdefault(name, _Command(kind, entry, view, last))
        return found


class _OneSpelling(TyperCommand):
    """A command whose help lists each option by one name, as Typer would cut a long row of them."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for option in self.params:
            del option.opts[1:], option.secondary_opts[1:]
        super().format_help(ctx, formatter)


@dataclass(frozen=True)
class _Command:
    """A tool or a prompt as a command, with an option for each field.

    The required fields, or else the first, may also be given in order, without their options.
    """

    kind: str
    entry: dict[str, Any]
    view: View | None
    last_word: str | None

    @property
    def fields(self) -> dict[str, Any]:
        return dict(self.entry["input_schema"]["properties"])

    @property
    def positional(self) -> list[str]:
        first = self.entry["input_schema"].get("required") or [*self.fields][:1]
        return [*first, self.last_word] if self.last_word else [*first]

    def build(self, name: str, flags: Mapping[str, str]) -> Any:
        usage = " ".join(field.upper() for field in self.positional)
        words = typer.Argument(metavar=usage, hidden=not usage, help="Or by their options.")
        as_json = typer.Option("--json", help="Print the whole reply.", hidden=self.kind != "tools")
        parameters = {
            "words": Annotated[list[str] | None, words],
            **{f"field_{n}": self._option(field, flags) for n, field in enumerate(self.fields)},
            "as_json": Annotated[bool | None, as_json],
        }

        def run(words: list[str] | None, as_json: bool | None, **values: Any) -> None:
            given = {field: values[f"field_{n}"] for n, field in enumerate(self.fields)}
            self._run(words or [], given, bool(as_json))

        options.declare(run, parameters)
        app = typer.Typer(add_completion=False, rich_markup_mode="markdown")
        about = self.entry["description"]
        app.command(name, cls=_OneSpelling, help=about, short_help=tool.first_sentence(about))(run)
        return typer.main.get_command(app)

    def _option(self, name: str, flags: Mapping[str, str]) -> Any:
        field, kinds = self.fields[name], _kinds(self.fields[name])
        others = self.entry["spellings"].get(name, []) if self.kind == "tools" else []
        spellings = [*dict.fromkeys(map(_dashed, [name, *others, flags.get(name, name)]))]
        default = field.get("default")
        choices = [f"`{c}`" for each in field.get("anyOf", [field]) for c in each.get("enum", ())]
        also = [f"`--{each}`" for each in spellings[1:]]
        sentences = [
            field.get("description"),
            f"One of {', '.join(choices)}." if choices else None,
            f"Also {', '.join(also)}." if also else None,
        ]
        about: dict[str, Any] = {
            "help": " ".join(filter(None, sentences)),
            "show_default": str(default) if default else False,
        }
        if kinds == {"boolean"}:
            switches = [f"--{each}/--no-{each}" if default else f"--{each}" for each in spellings]
            return Annotated[bool | None, typer.Option(*switches, **about)]
        metavar = " | ".join(sorted({_METAVARS.get(k, "JSON") for k in kinds}))
        option = typer.Option(*(f"--{each}" for each in spellings), metavar=metavar, **about)
        return Annotated[list[str] | None, option]

    def _arguments(self, words: list[str], given: dict[str, Any]) -> dict[str, Any]:
        from ..tools import ToolError

        given = {name: value for name, value in given.items() if value not in (None, [], ())}
        unfilled = [name for name in self.positional if name not in given]
        if len(words) > len(unfilled):
            # Extra words are joined only for a read-only tool: another might change the wrong note.
            if not (len(unfilled) == 1 and self.entry.get("read_only", True)):
                message = f"{words[len(unfilled)]!r} is one argument too many. Quote text."
                raise ToolError("INVALID_PARAMETER", message)
            words = [" ".join(words)]
        given |= {name: [word] for name, word in zip(unfilled, words, strict=False)}
        return {name: _value(self.fields[name], value) for name, value in given.items()}

    def _run(self, words: list[str], given: dict[str, Any], as_json: bool) -> None:
        from ..tools import ToolError
        from ..tools.groups import Catalog, find
        from ..tools.registry import Reply

        name = self.entry["name"]
        try:
            arguments = self._arguments(words, given)
            # A folder that a person typed is one that they allow, as `--write` would say.
            typed = {"write": [arguments["project_path"]]} if "project_path" in arguments else {}
            with options.serving(name, typed):
                if self.kind == "tools":
                    reply = find(Catalog(), name).reply(arguments)
                else:
                    reply = Reply({}, Catalog().text(self.kind, name).render(arguments), False)
        except ToolError as error:
            raise_if_pressed()
            said = "\n".join([f"recurgent: {error}", *error.recovery_suggestions])
            print(tool.shown(error.to_dict()) if as_json else inert(said), file=sys.stderr)
            raise typer.Exit(1) from None
        failed = reply.data.get("error")
        text = self.view(reply.data) if self.view else reply.text
        if failed and text and not as_json:
            print(inert(f"recurgent: {text}"), file=sys.stderr)
            raise typer.Exit(1)
        is_text = text is not None and not (as_json and reply.data)
        print(inert(str(text).removesuffix("\n")) if is_text else tool.shown(reply.data))
        if failed:
            raise typer.Exit(1)


_METAVARS = {"string": "TEXT", "integer": "N", "number": "NUMBER", "array": "LIST"}


def _value(field: dict[str, Any], given: bool | list[str]) -> Any:
    """Text stays text where the field takes it; the tool itself reads numbers."""
    if isinstance(given, bool):
        return given
    kinds = _kinds(field)
    texts = [tool.piped() if text == "-" else text.replace(_TEXT, "") for text in given]
    if kinds & {"array", "object"} and len(texts) == 1 and texts[0].lstrip()[:1] in ("[", "{"):
        if "string" not in kinds:
            return tool.parsed_json(texts[0])
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(texts[0])
    is_list = "array" in kinds and (len(texts) > 1 or "string" not in kinds)
    return texts if is_list else texts[-1]


def _kinds(field: dict[str, Any]) -> set[str]:
    return {each.get("type", "object") for each in field.get("anyOf", [field])} - {"null"}


def _dashed(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", "-", name).lower()
