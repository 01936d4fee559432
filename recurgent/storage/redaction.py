"""Keeps keys and other secrets out of whatever is written down."""

from __future__ import annotations

import functools
import os
import re

MASK = "[redacted]"

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "HF_TOKEN")
_OTHER_KEY_VARIABLES = ("VOYAGE_API_KEY", "COHERE_API_KEY", "RECURGENT_EMBEDDINGS_KEY")
_SERVICE_VARIABLES = ("NOTION_TOKEN", "ASANA_TOKEN")
_KEY_SHAPE = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))sk-[A-Za-z0-9_-]{16,}")
# Local servers take placeholders such as "x" or "none", which are also parts of ordinary text.
_SHORTEST_KEY = 8


class Redactor:
    """Masks the keys that this process knows of, and anything shaped like one."""

    def __init__(self, *keys: str | None) -> None:
        known = (*keys, *map(os.environ.get, _KEY_VARIABLES))
        self._keys = [key for key in known if key and len(key) >= _SHORTEST_KEY]

    def __call__(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return _KEY_SHAPE.sub(MASK, text) if "sk-" in text else text


def redact_secrets(text: str) -> str:
    """For free text that is kept, such as a conversation. Far more thorough than a `Redactor`."""
    text = Redactor(*map(os.environ.get, _OTHER_KEY_VARIABLES + _SERVICE_VARIABLES))(text)
    for pattern in _secret_patterns():
        text = pattern.sub(_masked, text)
    return text


def _masked(match: re.Match[str]) -> str:
    """A pattern's last group is the secret, and what is around it stays."""
    start, end = match.span(match.lastindex or 0)
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


@functools.cache
def _secret_patterns() -> list[re.Pattern[str]]:
    # Every repeat that can fail is bounded, or cannot begin twice in one run of characters.
    tokens = (
        r"(?:sk-|gh[pousr]_)[\w-]{10,}",
        r"github_pat_\w{20,}",
        r"(?:glpat|xox[a-z]|xapp|GOCSPX)-[\w-]{10,}",
        r"(?:hf|npm|ntn|gsk|whsec|dop_v1|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{16,}",
        r"(?:pa|xai|pplx|pypi)-(?=[\w-]{0,40}[A-Z0-9])[\w-]{32,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"(?:AIza|ya29\.)[\w-]{30,}",
        r"SG\.[\w-]{16,}\.[\w-]{16,}",
        r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    )
    password = r"(?:pass(?:word|wd|phrase)|[_-]pwd|[_-]pass)"
    credential = r"(?:secret|token|credentials?|(?:api|access|account|private|secret)[ _-]?key)"
    name = rf"(?:(?i:{password}|{credential})|(?<![A-Za-z])KEY)"
    value = r"(?!\[redacted\])[^\s\"'`]"
    # After a colon or "is", ordinary words follow too: "the secret: patience".
    unlike_a_word = r"(?=\S{0,64}?(?:[0-9_@#$%^&+=]|[a-z][A-Z]|[!?*]\w))"
    patterns = (
        r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:(?:(?!-----BEGIN).)*?-----END [A-Z ]{0,50}-----|(?:(?:\s|\\n)+[\w+/=]{16,})*)",
        rf"(?<![\w-])(?:{'|'.join(tokens)})",
        r"://[^\s:/@]{0,256}:(?!\d+[/?#])([^\s/]{1,256})@",
        r"hooks\.slack\.com/services/([\w/]+)",
        r"(?i)authorization[\"']?: ?[\"']?(?:bearer|basic|token) +([\w.~+/=-]+)",
        rf"\b[Bb]earer +{unlike_a_word}([\w.~+/=-]{{8,}})",
        rf"{name}[\"']? {{0,8}}(?::|=|=>|:=| is) {{0,8}}([\"'`])((?:(?!\1).){{1,4096}})\1",
        rf"{name}(?:=| = (?=\S{{6}}){unlike_a_word})(?!=)((?:{value})+)",
        rf"(?:_(?:KEY|TOKEN|SECRET)|(?i:{password}))\**: {{0,8}}((?:{value}){{4,}})",
        rf"{name}(?:[\"'*]{{0,2}}:\**| is:?|) {{1,8}}{unlike_a_word}((?:{value}){{6,}})",
    )
    return [re.compile(pattern, re.ASCII) for pattern in patterns]
