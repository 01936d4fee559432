"""Which names announce a secret, and which values count as one under such a name."""

from __future__ import annotations

import enum
import functools
import itertools
import re
from collections.abc import Iterable
from typing import Any


class Level(enum.IntEnum):
    """How much a name says about its value. The less it says, the more the value must."""

    NONE = 0
    #: As `key` or `tokens`: only long random text counts.
    FAINT = 1
    #: As `pin`: only a number counts.
    NUMERIC = 2
    #: As `token`: whatever is unlike a word counts.
    LIKELY = 3
    #: As `password`: any text counts.
    CERTAIN = 4


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PASSWORDS = ("password", "passwd", "passphrase", "passcode")
_CERTAIN_ENDINGS = _PASSWORDS + tuple(
    word_set("secret credential apikey secretkey privatekey accesskey accesstoken authtoken")
)
_ALONE = {
    **dict.fromkeys(word_set("pwd pw cred seedphrase"), Level.CERTAIN),
    **dict.fromkeys(word_set("token pass auth authorization cookie jwt bearer"), Level.LIKELY),
    **dict.fromkeys(word_set("pin pincode otp totp cvv cvc"), Level.NUMERIC),
    **dict.fromkeys(word_set("key sig"), Level.FAINT),
}
# For a last word that says little by itself: the words before it that make it a secret.
_CERTAIN_AFTER = {
    "key": word_set("api private secret access account signing encryption master license ssh auth"),
    "token": word_set(
        "access auth api refresh bearer session secret oauth csrf bot private security"
    ),
    "pass": word_set("db database smtp mail email user admin root ftp proxy"),
    "phrase": word_set("pass seed recovery secret"),
    "word": word_set("pass"),
    "authorization": word_set("http proxy x") | {""},
}
_HARMLESS_BEFORE = word_set(
    "public page next continuation cursor cache idempotency primary foreign"
)
# After a secret's name, these words still mean the secret: `password_confirmation`.
_SAME_THING = word_set(
    "value val str string text plain plaintext raw bytes b hex pem base header code old new current"
    " confirm confirmation repeat again prod production dev test staging live list input candidate"
)
_QUESTIONS = word_set("has is use uses needs need require requires show num n min max count total")
# What accompanies a secret, as a field beside it or another argument of its method.
_COMPANIONS = word_set(
    "user username login account email name id host port url service site provider type kind role"
    " scope region database length size description title label policy rules hash salt"
)
_GIVING_VERBS = word_set(
    "get fetch read load lookup find generate make create new issue random reveal"
)
_TAKING_VERBS = word_set(
    "set change update reset store save add put use with enter remember register rotate check"
    " verify validate confirm is rate score hash revoke"
)
_LOGINS = word_set("login logon signin authenticate")

#: Each secret name holds one of these.
PARTS = word_set("pass pw secret token key auth cred cookie pin sig otp cv jwt bearer phrase")
#: The name of an item of a collection that has no secret name itself.
ITEM = "[]"
_LONGEST_NAME = 100


def may_be_among(names: list[str]) -> bool:
    """A quick test for many names at once. If it says no, none of them is a secret's."""
    return len(names) < 50 or any(map(" ".join(names).lower().__contains__, PARTS))


def words_of(name: str) -> list[str]:
    """`["x", "api", "key"]` for `X-Api-Key`, `xApiKey` and `X_API_KEY2`."""
    return [word.lower() for word in re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+", name)]


@functools.lru_cache(maxsize=4096)
def level(name: str) -> Level:
    if len(name) > _LONGEST_NAME or name.count(" ") > 3:
        return Level.NONE
    words = words_of(name)
    for preposition in ("for", "by"):
        if preposition in words[1:]:
            del words[words.index(preposition, 1) :]
    while len(words) > 1 and words[-1] in _SAME_THING:
        words.pop()
    if not words or (len(words) > 1 and words[0] in _QUESTIONS):
        return Level.NONE
    before, last = ["", *words][-2:]
    if is_plural := last.endswith("s") and not last.endswith("ss"):
        last = last[:-1]
    if last.endswith(_CERTAIN_ENDINGS) or before in _CERTAIN_AFTER.get(last, ()):
        return Level.CERTAIN
    if before in _HARMLESS_BEFORE:
        return Level.NONE
    if last == "token" and is_plural:
        return Level.FAINT
    if last == "key" and name.isupper():  # An environment variable, such as STRIPE_KEY.
        return Level.LIKELY
    return _ALONE.get(last, Level.NONE)


def is_secret(value: str, name: str) -> bool:
    """Whether this text is a secret because of its name."""
    strength = level(name)
    if not strength or is_placeholder(value) or _is_path(value):
        return False
    if strength is Level.CERTAIN:
        return True
    if strength is Level.NUMERIC:
        return value.isdecimal() and 3 <= len(value) <= 12
    if strength is Level.FAINT:
        return _is_random(value)
    return is_unlike_a_word(value) or bool(re.match(r"(?i)(bearer|basic) \S|[\w.-]+=\S", value))


def is_placeholder(value: str) -> bool:
    """Whether it only stands for a secret, as `***`, `[redacted]`, `${TOKEN}` and `<key>` do."""
    return bool(
        re.fullmatch(
            r"(?i:(?:bearer|basic|token) )?(?:[*•#.?xX\s-]*|\$?\{[^{}:\"']*\}|\{\{[^{}]*\}\}"
            r"|<[A-Za-z _|-]*>|\$[A-Z_]+|(?:(?:%s|\{\w*\}):?)+|%\(\w+\)s"
            r"|\W{0,3}(?i:redacted|masked|hidden)\W{0,3})",
            value,
        )
    )


def is_unlike_a_word(value: str) -> bool:
    """Whether it could be a credential, and not a word, a number or a name such as COVID-19."""
    if len(value) < 6 or not re.fullmatch(r"[!-~]+", value):
        return False
    if re.fullmatch(r"[\d.,:/-]{0,19}[a-z]{0,2}|[A-Za-z]+-\d{1,4}|[a-z]{3,}2[a-z]{3}", value):
        return False
    is_long = len(value) > 22 and not re.search("[/_]", value)
    return is_long or bool(re.search(r"\d|^sk-|secret.|(?:[a-z][A-Z].{0,3}){3}", value))


def _is_random(value: str) -> bool:
    """A hash and a UUID have letters of one case, and a file's name has a dot."""
    is_mixed = value != value.lower() and value != value.upper() and re.search(r"\d", value)
    has_words = re.search(r"[a-z]{4}[/_-]", value) and not re.search(r"[A-Za-z0-9]{20}", value)
    return bool(is_mixed and re.fullmatch(r"[\w+/=%-]{20,}", value) and not has_words)


def _is_path(value: str) -> bool:
    return bool(re.fullmatch(r"(?:~|\.\.?|/[a-z]+|[A-Z]:)(?:[/\\][\w.-]{1,40}+)+", value))


def of_entry(key: Any, outer: str) -> str:
    """The name of the value under `key`, in a mapping or a record that is named `outer`."""
    if isinstance(key, bytes):
        key = key.decode("latin-1")
    own = key if isinstance(key, str) else ""
    if not level(outer) or level(own):
        return own
    last = ["", *words_of(own[:_LONGEST_NAME])][-1]
    holds_many = any(word.endswith("s") and not word.endswith("ss") for word in words_of(outer))
    return outer if last in _SAME_THING or (holds_many and last not in _COMPANIONS) else own


def of_mapping(mapping: Any, name: str) -> str:
    """The name that its entries are under: `{"name": "DB_PASSWORD", "value": ...}` gives one."""
    if "value" in mapping:
        label = mapping.get("name") or mapping.get("key")
        if type(label) is str and level(label):
            return label
    return name


def of_items(items: Any, name: str) -> Iterable[str]:
    """The name of each item of a collection. In a header pair, the first item names the second."""
    if isinstance(items, list | tuple) and len(items) == 2:
        if level(name) and words_of(name)[-1] in ("auth", "credentials"):
            return ("", "password") if isinstance(items[0], str) else (name, name)
        label, value = of_entry(items[0], ""), items[1]
        # By itself, `["password", "email"]` is more likely a list of columns.
        if level(label) and (name == ITEM or not (type(value) is str and _is_wordy(value))):
            return "", label
    return itertools.repeat(name if level(name) else ITEM)


def _is_wordy(value: str) -> bool:
    return value.replace("_", "").isalpha()


@functools.lru_cache(maxsize=4096)
def of_argument(method: str, parameter: str = "", position: int | None = None) -> str:
    """The name of an argument. That of `set_password` is a password, whatever it is called."""
    words = words_of(method)
    if not words or level(parameter) or ["", *words_of(parameter)][-1] in _COMPANIONS:
        return parameter
    if not parameter and position == 1 and ("".join(words) in _LOGINS or words[0] in _LOGINS):
        return "password"
    subject = "_".join(words[1:])
    if words[0] in _TAKING_VERBS and level(subject):
        return subject
    return "password" if words[0] in _PASSWORDS and not level(method) else parameter


@functools.lru_cache(maxsize=4096)
def of_result(method: str) -> str:
    """`get_api_key()` gives a secret. `check_password()` and `strip_passwords()` do not."""
    verb, *rest = words_of(method) or [""]
    if verb in _GIVING_VERBS:
        return method
    is_about_secrets = verb in _TAKING_VERBS or (rest and rest[-1].endswith("s"))
    return (
        "" if is_about_secrets or verb in ("mask", "redact", "hide", "strip", "remove") else method
    )
