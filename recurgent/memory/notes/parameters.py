"""The parameters that the note tools share, and their other spellings."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from ...search import QUERY_LIMIT
from .folder import NOTE_LIMIT
from .projects import NAME_LIMIT
from .results import Kind

PATH_LIMIT = 2000


def spelled(names: str, description: str, **limits: Any) -> Any:
    """A parameter that is listed under the first of `names`, and taken under any, or in camel."""
    listed = names.split()
    camel = [name[0] + name.title().replace("_", "")[1:] for name in listed]
    choices = AliasChoices(*dict.fromkeys([*listed, *camel]))
    return Field(validation_alias=choices, description=description, **limits)


def _as_list(value: Any) -> Any:
    # A text in brackets is JSON, which the tool's check of its arguments reads.
    if isinstance(value, str) and not value.lstrip().startswith("["):
        return [part.strip() for part in value.split(",") if part.strip()]
    if type(value) is list:
        return [str(each) if type(each) is int else each for each in value]
    return value


Words = Annotated[list[str] | None, BeforeValidator(_as_list)]
Kinds = Annotated[list[Kind] | None, BeforeValidator(_as_list)]
Values = dict[str, Any] | None
Text = Annotated[str, Field(max_length=NOTE_LIMIT)]
Place = Annotated[str, Field(max_length=PATH_LIMIT)]
Query = Annotated[str, spelled("query q search text", "What to look for.", max_length=QUERY_LIMIT)]
Identifier = Annotated[
    Place, Field(pattern=r"\S", description="A title, permalink, path or memory:// URL.")
]
ProjectName = Annotated[
    str | None, Field(max_length=NAME_LIMIT, description="If left out, the default project.")
]
OutputFormat = Annotated[
    Literal["text", "json"], spelled("output_format", "Accepted; the reply is the same.")
]
Page = Annotated[int, Field(ge=1, le=100_000), "Which page of results, from 1."]
PageSize = Annotated[int, spelled("page_size limit per_page", "Results a page.", ge=1, le=1000)]
Depth = Annotated[int, Field(ge=0, le=10, description="Hops from note to note.")]
Timeframe = Annotated[
    str | None, spelled("timeframe since", "Changed within: 24h, 2 weeks, yesterday or a date.")
]
Checksum = Annotated[
    str | None, spelled("expected_checksum", "Refuse if the file's SHA-256 is no longer this.")
]
IsDirectory = Annotated[bool, spelled("is_directory", "The identifier is a folder.")]
