"""Reading text as people save it, and writing it so that no reader sees half."""

from __future__ import annotations

import codecs
import io
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from ..errors import UsageError

Stamp = tuple[int, int, int]

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# Offered every encoding that it knows, chardet mistakes short texts for rare ones.
_CODE_PAGES = (
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "koi8-r"),
    *("gb18030", "big5", "cp932", "euc-jp", "cp949"),
)
# Two bytes outside ASCII in a row, or two Shift-JIS characters, whose second bytes may be ASCII.
_ADJACENT = re.compile(rb"[\x80-\xff]{2}|[\x81-\x9f].[\x81-\x9f]")
_WESTERN_PUNCTUATION = "…‘’“”•–—«»\xa0".encode("cp1252")  # noqa: RUF001
_UNDECODED = re.compile("[\ud800-\udfff]")
_DECODED = re.compile("[\x80-\ud7ff\ue000-\U0010ffff]")


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, with plain newlines. Raises ValueError."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise ValueError(f"it is larger than {limit:,} bytes")
        data = file.read(limit)
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes) -> str:
    """Text from any encoding. A stray byte in UTF-8 becomes U+FFFD. Raises ValueError."""
    mark, encoding = _encoding_of(data)
    return data[len(mark) :].decode(encoding, "replace" if encoding == "utf-8" else "strict")


def decode_losslessly(data: bytes) -> str:
    """Text for `encode_like`, in which a surrogate stands for each byte that is no character."""
    return _decoded(data)[2]


def readable(text: str) -> str:
    """`text` with U+FFFD in place of each surrogate that `decode_losslessly` left."""
    return text if text.isascii() else _UNDECODED.sub("\ufffd", text)


def encode_like(original: bytes, text: str) -> bytes:
    """An edited text in the encoding of `original`, or in UTF-8 if that would lose any of it."""
    mark, encoding, old = _decoded(original)
    if text == old:
        return original
    body, errors = original[len(mark) :], _errors(encoding)
    if encoding == "gb18030" and old.encode("gbk", "ignore") == body:
        encoding = "gbk"  # An editor that saves GBK cannot read what GB18030 adds to it.
    with suppress(UnicodeEncodeError):
        data = text.encode(encoding, errors)
        if old.encode(encoding, errors) != body:
            # Shift-JIS has two codes for some characters, and Python writes only one of them.
            read = io.BytesIO(body).read
            codes = {each: read(len(each.encode(encoding, errors))) for each in old}
            data = b"".join(codes.get(each) or each.encode(encoding, errors) for each in text)
        if decode_losslessly(mark + data) == text:
            return mark + data
    if _UNDECODED.search(text):
        raise UsageError("The file's encoding is unknown. Save it as UTF-8, then edit it.")
    return text.encode()


def _decoded(data: bytes) -> tuple[bytes, str, str]:
    """The byte order mark, the encoding and the text of any bytes."""
    mark, encoding = _encoding_of(data)
    try:
        return mark, encoding, data[len(mark) :].decode(encoding, _errors(encoding))
    except UnicodeDecodeError:
        return b"", "utf-8", data.decode("utf-8", "surrogateescape")


def _errors(encoding: str) -> str:
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


def _encoding_of(data: bytes) -> tuple[bytes, str]:
    """The byte order mark, if any, and the encoding of what follows it.

    chardet chooses among code pages. Each case before that is one that it misreads, as
    docs/adrs/plumbing.md shows.
    """
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return mark, encoding
    if data[:2].count(0) == 1 and len(data) % 2 == 0:
        return b"", "utf-16-be" if data[0] == 0 else "utf-16-le"
    with suppress(UnicodeDecodeError):
        data.decode()
        return b"", "utf-8"
    text = data.decode("utf-8", "surrogateescape")
    if len(_UNDECODED.findall(text)) <= len(_DECODED.findall(text)):
        return b"", "utf-8"  # A stray byte among sound UTF-8 is damage, not another encoding.
    if not _ADJACENT.search(data.translate(None, _WESTERN_PUNCTUATION)):
        return b"", "cp1252"  # Only Western text has its letters outside ASCII one at a time.
    import chardet

    # ASCII words are left out: around a few foreign ones, they make any text seem Western.
    words = b" ".join(word for word in data.split() if not word.isascii())
    found = chardet.detect(words, include_encodings=_CODE_PAGES, compat_names=False)
    return b"", found["encoding"] or "cp1252"


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def rewrite(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Atomically, in a file of the user's: a link to it, its owner and its permissions stay."""
    target = path.resolve()
    try:
        old = target.stat()
    except FileNotFoundError:
        write_atomically(target, data, mode)
        return
    write_atomically(target, data, stat.S_IMODE(old.st_mode))
    with suppress(OSError):  # Not every file system has modes and owners.
        target.chmod(stat.S_IMODE(old.st_mode))  # Whatever the umask.
        if hasattr(os, "chown"):
            os.chown(target, old.st_uid, old.st_gid)


def stamp_of(status: os.stat_result) -> Stamp:
    """What differs once a file has changed, even if a sync tool puts its modification time back."""
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
