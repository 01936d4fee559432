import pytest

from recurgent.storage import files
from recurgent.storage.redaction import Redactor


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
