"""What counts as a word, in documents and queries alike."""

from __future__ import annotations

import re
import unicodedata

#: Marks belong to their words, which Indic scripts need, and an emoji is a word.
TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co So'"
#: The version of `fold`. An index holds folded text, and is rebuilt when this changes.
FOLDING = 2

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Each character is indexed as a word, so a
# phrase of characters finds a word of any length, wherever it begins.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
_SYMBOLS = "\xa6\xa9\xae\xb0\u2100-\u2bff\ufffd\U0001f000-\U0001faff"
_ALONE = re.compile(f"[{UNSPACED}{_SYMBOLS}]")
# Marks that writers may leave out. Those of Indic scripts, Thai, Thaana and kana are letters.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\ufe20-\ufe2f"  # Accents.
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\ufb1e"  # Hebrew.
    "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed"  # Arabic.
    "\u0898-\u089f\u08ca-\u08e1\u08e3-\u08ff"  # Arabic, extended.
    "\u0711\u0730-\u074a\u07eb-\u07f3\u0816-\u082d\u0859-\u085b"  # Syriac, and its relatives.
    "\xad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff]"  # What cannot be seen.
)
_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "\u2019": "'"}
# Forms of alef, yeh and kaf that depend on the keyboard, and Yiddish's double letters.
_LETTERS |= {"\u0671": "\u0627", "\u0649": "\u064a", "\u06cc": "\u064a", "\u06a9": "\u0643"}
_LETTERS |= {"\u05f0": "\u05d5\u05d5", "\u05f1": "\u05d5\u05d9", "\u05f2": "\u05d9\u05d9"}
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


def stems_of(text: str, length: int) -> set[str]:
    """The first letters of each telling word, which most of its forms share."""
    return {word[:length] for word in telling(text)}
