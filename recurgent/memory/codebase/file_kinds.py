"""Which files are code, prose or settings, and which are data or credentials, by their names."""

from __future__ import annotations

import functools
import os
import re

from ...storage.secret_names import Level, level, word_set
from .languages import GRAMMARS, MARKDOWN, NOTEBOOK

#: Files of settings, and scripts whose values need no quotes either.
_SETTINGS = word_set(".yaml .yml .toml .ini .cfg .conf .cnf .config .properties .xml")
_SETTINGS |= word_set(".csproj .props .targets")
_SCRIPTS = word_set(".sh .bash .zsh .bat .cmd .mk .dockerfile .service")
#: Prose, templates and code whose endings Pygments does not list.
_UNLISTED = word_set(
    ".txt .adoc .rdoc .svelte .astro .ejs .erb .jbuilder .ru .j2 .ftl .cshtml .razor .xaml .csx"
    " .inl .tcc .ipp .prisma"
)
_TEXT = {*GRAMMARS, *MARKDOWN, NOTEBOOK, *_SETTINGS, *_SCRIPTS, *_UNLISTED}
_DATA = word_set(".json .jsonl .ndjson .jsonld .lock .log .svg .ps .eps .po .pot")
_CREDENTIALS = re.compile(
    r"\.env(?:rc|[._-].*)?|.*\.(?:env|pem|key|asc|tfvars)|id_(?:[rd]sa|ecdsa|ed25519).*"
    r"|[._]?(?:netrc|npmrc|pypirc|pgpass|htpasswd|kubeconfig|s3cfg|dockercfg)"
)


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def is_indexed(path: str) -> bool:
    """Whether it is text of a kind that people write, and is not named as credentials are."""
    folder, name = os.path.split(path)
    suffix = suffix_of(name)
    if suffix in GRAMMARS:
        return True
    if suffix in _DATA or _CREDENTIALS.fullmatch(name.lower()):
        return False
    if suffix in _SETTINGS or suffix in ("", ".txt"):
        # `auth.yaml` may be about signing in, whereas a bare `token` can only be one.
        least = Level.CERTAIN if suffix in _SETTINGS else Level.LIKELY
        is_secret = os.path.basename(folder).lstrip(".").lower() in ("secrets", "credentials")
        return not (is_secret or max(map(level, name.split("."))) >= least) or _is_script(path)
    return (
        suffix in _TEXT
        or not _highlighted().isdisjoint([f"*{suffix}", name.lower()])
        or bool(re.match(r"[A-Z][a-z]+file\.", name))  # As Dockerfile.prod and Makefile.am.
        or _is_script(path)
    )


def script_suffix(text: str) -> str:
    """The ending that a script would have, if its first line names a language that is parsed."""
    named = re.match(r"#!.*\b(python|ruby|node)", text)
    return {"python": ".py", "ruby": ".rb", "node": ".js"}[named[1]] if named else ""


def is_settings(suffix: str) -> bool:
    if suffix in _TEXT:
        return suffix in _SETTINGS or suffix in _SCRIPTS
    return f"*{suffix}" not in _highlighted() if suffix else True


def _is_script(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"#!"


@functools.cache
def _highlighted() -> frozenset[str]:
    """The names and endings of the hundreds of languages that Pygments knows."""
    from pygments.lexers import get_all_lexers

    return frozenset(name.lower() for _, _, names, _ in get_all_lexers(False) for name in names)
