import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import UsageError
from recurgent.storage.encoding import decode, decode_losslessly, encode_like, readable


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_text_decodes_from_any_unicode_encoding(text, encoding):
    assert decode(f"# {text}".encode(encoding)) == f"# {text}"


@given(st.text(st.characters(categories=["L", "N", "P", "Zs"]), max_size=20))
def test_utf_16_is_read_without_a_byte_order_mark(words):
    text = f"# Firing the kiln\n{words}"
    assert decode(text.encode("utf-16-le")) == decode(text.encode("utf-16-be")) == text


@pytest.mark.parametrize(
    "text",
    [
        "é",
        "### café\n",
        "déjà vu",
        "é è à",
        "Größe",
        "ação",
        "“Wait…”—“no”",
        "It’s 20°C…",
        "«\xa0été\xa0»",
    ],
)
def test_short_western_text_is_not_taken_for_another_script(text):
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8", "é"),
        ("cp1252", "Größe"),
        ("cp1251", "Обжиг в пятницу"),
        ("gbk", "星期五烧窑"),
        ("shift_jis", "金曜日に窯を焚く"),
        ("cp949", "금요일에 가마에 불을 지핀다"),
        ("cp1253", "Καμίνι ανάβει την Παρασκευή"),
    ],
)
def test_a_few_foreign_words_are_read_after_any_amount_of_english(encoding, text):
    text = "The kiln is hot. " * 30_000 + text
    assert decode(text.encode(encoding))[-50:] == text[-50:]


def test_an_edit_keeps_utf_8_that_has_a_stray_byte():
    data = "crème brûlée ".encode() + b"\xe9!"
    assert readable(decode_losslessly(data)) == "crème brûlée \ufffd!"
    assert encode_like(data, decode_losslessly(data) + " Yes.") == data + b" Yes."


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_utf_8_is_never_misread(text):
    assert decode(text.encode()) == text


@given(st.binary(max_size=40), st.text(max_size=5))
def test_an_addition_keeps_the_old_bytes_or_is_utf_8_or_is_refused(data, added):
    text = decode_losslessly(data)
    assert encode_like(data, text) == data
    try:
        edited = encode_like(data, text + added)
    except UsageError:
        assert text != data.decode("cp1252", "replace")
    else:
        assert edited.startswith(data) or edited == (text + added).encode()


def test_a_character_with_two_codes_keeps_the_one_that_it_had():
    data = b"\xfb\xfc" + "橋さんと金曜日に窯を焚く。".encode("cp932")
    text = decode_losslessly(data)
    assert text.startswith("髙橋")
    assert encode_like(data, f"{text}はい") == data + "はい".encode("cp932")


def test_utf_8_is_read_without_importing_chardet():
    code = (
        "import sys; from recurgent.storage.encoding import decode; "
        "[decode('é'.encode(e)) for e in ('utf-8', 'utf-8-sig')]; print(*sys.modules)"
    )
    assert "chardet" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
