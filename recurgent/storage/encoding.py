"""Bytes as text, and an edited text as bytes in the encoding that it came in."""

import codecs
import io
import re
from contextlib import suppress

from ..errors import UsageError

# Offered every encoding that it knows, chardet mistakes short texts for rare ones.
_USUAL = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHER_SCRIPTS = (
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "koi8-r"),
    *("gb18030", "big5", "cp932", "euc-jp", "cp949"),
)
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_LONG_ASCII = re.compile(rb"([ -~\s]{16})[ -~\s]+([ -~\s]{16})")
_UNDECODED = re.compile("[\ud800-\udfff]")


def decode(data: bytes) -> str:
    """The text of a file in any common encoding. Raises ValueError if it is not text."""
    return data.decode(encoding_of(data)).removeprefix("\ufeff")


def decode_losslessly(data: bytes) -> str:
    """Text for `encode_like`, in which a surrogate stands for each byte that is no character."""
    try:
        return decode(data)
    except ValueError:
        return data.decode("utf-8", "surrogateescape")


def readable(text: str) -> str:
    """`text` with U+FFFD in place of each surrogate that `decode_losslessly` left."""
    return text if text.isascii() else _UNDECODED.sub("\ufffd", text)


def encode_like(original: bytes, text: str) -> bytes:
    """An edited text in the encoding of `original`. Only Windows-1252 gives way to UTF-8."""
    if text == (old := decode_losslessly(original)):
        return original
    mark = next((each for each in _BYTE_ORDER_MARKS if original.startswith(each)), b"")
    encoding = _BYTE_ORDER_MARKS.get(mark) or encoding_of(original)
    if encoding == "gb18030" and old.encode("gbk", "ignore") == original:
        encoding = "gbk"  # An editor that saves GBK cannot read what GB18030 adds to it.
    with suppress(UnicodeEncodeError):
        data = mark + text.encode(encoding, "surrogateescape")
        if encoding == "cp932":
            # Shift-JIS has two codes for some characters, and Python writes only one of them.
            read = io.BytesIO(original).read
            codes = {each: read(len(each.encode(encoding))) for each in old}
            data = b"".join(codes.get(each) or each.encode(encoding) for each in text)
        if encoding not in _USUAL or decode_losslessly(data) == text:
            return data
    if _UNDECODED.search(text):
        raise UsageError("The file's encoding is unknown. Save it as UTF-8, then edit it.")
    if encoding not in _USUAL:
        raise UsageError(
            f"The file is saved as {encoding}, which cannot hold the new text. Nothing was "
            "changed. Save it as UTF-8, then edit it."
        )
    return text.encode()


def encoding_of(data: bytes) -> str:
    # UTF-8 does not go to chardet, which takes 80 ms to load and misreads it for one stray byte.
    text = data.decode("utf-8", "ignore")
    stray_bytes, continuations = len(data) - len(text.encode()), len(text.encode()) - len(text)
    if "\0" not in text and 3 * stray_bytes <= continuations:
        return "utf-8"
    import chardet

    # Long runs of ASCII are shortened, or English and code would outweigh any other script.
    sample = _LONG_ASCII.sub(rb"\1\2", data)
    # A word in another script has two such bytes in a row. Else "café" could be read as "cafй".
    offered = _USUAL + (_OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{2}", sample) else ())
    found = chardet.detect(sample, include_encodings=offered, compat_names=False)
    return found["encoding"] or "utf-8"
