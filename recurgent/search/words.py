"""What counts as a word, in documents and queries alike."""

from __future__ import annotations

import re
import unicodedata

#: Marks belong to their words, which Indic scripts need, and an emoji is a word.
TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co So'"

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Each character is indexed as a word, so a
# phrase of characters finds a word of any length, wherever it begins.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
_SYMBOLS = "\xa6\xa9\xae\xb0\u2100-\u2bff\ufffd\U0001f000-\U0001faff"
_ALONE = re.compile(f"[{UNSPACED}{_SYMBOLS}]")
# Accents, Hebrew and Arabic vowel points, and what cannot be seen.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u064b-\u0652\xad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff]"
)
_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "\u2019": "'"}
_LETTER = re.compile(f"[{''.join(_LETTERS)}]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SHARP = re.compile(r"#(?<=\b[cf]#)(?!\w)")
_PLUSES = re.compile(r"\+\+(?<=\b[cg]\+\+)")

STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being between both
    but by can could did do does doing during each for from had has have having he her here hers
    herself him himself his how i if in into is it its itself just me more most my myself no nor
    not of on once only or other our ours out over she should so some such than that the their
    theirs them themselves then there these they this those through to too until up us very was we
    were what when where which while who whom whose why will with would you your yours yourself
    aren't can't couldn't didn't doesn't don't hasn't haven't i'd i'll i'm i've isn't shouldn't
    they're wasn't we're we've weren't won't wouldn't you're you've
    """.split()  # noqa: SIM905
)


def storable(text: str) -> str:
    """`text` without the halves of characters that UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub(" ", text)


def fold(text: str) -> str:
    """`text` without the differences that nobody searches by: case, accents, width and form."""
    if text.isascii():
        text = text.lower()
    else:
        text = unicodedata.normalize("NFKD", storable(text).replace("™", " ")).casefold()
        text = unicodedata.normalize("NFC", _IGNORED.sub("", text))
        text = _LETTER.sub(lambda letter: _LETTERS[letter[0]], text)
    return _PLUSES.sub("plusplus ", _SHARP.sub("sharp", text)).replace("\0", " ")


def spaced(folded: str) -> str:
    return folded if folded.isascii() else _ALONE.sub(r" \g<0> ", folded)


def parts(folded: str) -> list[str]:
    """The runs of characters that the tokenizer keeps."""
    kept = (
        character if (kind := unicodedata.category(character))[0] in "LNM" or kind == "So" else " "
        for character in folded
    )
    return "".join(kept).split()


def telling(text: str) -> list[str]:
    """The folded words that are not stop words."""
    return [word for word in parts(fold(text)) if word not in STOP_WORDS]


def wording(text: str) -> str:
    """What a quotation must keep of a text: its words, whatever their case and punctuation."""
    return f" {' '.join(parts(spaced(fold(text))))} "
