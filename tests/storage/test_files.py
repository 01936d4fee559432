import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import UsageError
from recurgent.storage import files
from recurgent.storage.redaction import Redactor


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
)
def test_text_decodes_from_any_unicode_encoding(text, encoding):
    assert files.decode(f"# {text}".encode(encoding)) == f"# {text}"


@pytest.mark.parametrize(
    "text",
    [
        "é",
        "### café\n",
        "déjà vu",
        "é è à",
        "Größe",
        "ação",
        "“é”",
        "“Wait…”—“no”",
        "It’s 20°C…",
        "«\xa0été\xa0»",
    ],
)
def test_short_western_text_is_not_taken_for_another_script(text):
    assert files.decode(text.encode("cp1252")) == text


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
    assert files.decode(text.encode(encoding))[-50:] == text[-50:]


def test_a_stray_byte_does_not_garble_utf_8():
    assert files.decode("crème brûlée ".encode() + b"\xe9!") == "crème brûlée \ufffd!"


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_utf_8_is_never_misread(text):
    assert files.decode(text.encode()) == text


@given(st.binary(max_size=40), st.text(max_size=5))
def test_an_edit_of_any_bytes_reads_back_or_is_refused(data, added):
    text = files.decode_losslessly(data)
    assert files.encode_like(data, text) == data
    try:
        edited = files.encode_like(data, text + added)
    except UsageError:
        assert files.readable(text) != text
    else:
        assert files.decode_losslessly(edited) == text + added or edited == (text + added).encode()


def test_a_character_with_two_codes_keeps_the_one_that_it_had():
    data = b"\xfb\xfc" + "橋さんと金曜日に窯を焚く。".encode("cp932")
    text = files.decode_losslessly(data)
    assert text.startswith("髙橋")
    assert files.encode_like(data, f"{text}はい") == data + "はい".encode("cp932")


def test_unicode_is_read_without_importing_chardet():
    code = (
        "import sys; from recurgent.storage.files import decode; "
        "[decode('é'.encode(e)) for e in ('utf-8', 'utf-8-sig', 'utf-16')]; print(*sys.modules)"
    )
    assert "chardet" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_a_file_over_the_limit_is_refused(tmp_path):
    (tmp_path / "big").write_text("x" * 11)
    with pytest.raises(ValueError, match="larger than 10 bytes"):
        files.read_text(tmp_path / "big", 10)


def test_a_failed_write_leaves_the_old_content_and_no_litter(tmp_path):
    target = tmp_path / "folder" / "file"
    files.write_atomically(target, b"old")
    with pytest.raises(TypeError):
        files.write_atomically(target, "not bytes")
    assert [(path.name, path.read_bytes()) for path in target.parent.iterdir()] == [
        ("file", b"old")
    ]


def test_redaction_masks_keys_and_spares_ordinary_words():
    redact = Redactor("my-own-secret", "x")
    assert redact("a my-own-secret, KEY=sk-abcdefghijklmnop1234") == "a [redacted], KEY=[redacted]"
    assert redact("x task-force-for-long-names") == "x task-force-for-long-names"
