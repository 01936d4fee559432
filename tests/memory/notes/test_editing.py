import os
import time

import pytest

from recurgent.memory import notes
from recurgent.tools import ToolError

FRONT = "---\ntitle: Kiln\nat: 10:30  # local time\n---\n"
BODY = "Intro\n\n## Plan\nFire it.\n\n```\n## Plan\n```\n\n## Done\nNothing.\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("operation", "old", "new"),
    [
        ("prepend", "Intro\n", "New\nIntro\n"),
        ("append", "Nothing.\n", "Nothing.\nNew\n"),
        ("insert_before_section", "Intro\n\n", "Intro\n\nNew\n\n"),
        ("insert_after_section", "Plan\nFire", "Plan\n\nNew\n\nFire"),
    ],
)
def test_an_insertion_adds_its_lines_and_changes_nothing_else(save, newline, operation, old, new):
    file = save("kiln.md", (FRONT + BODY).replace("\n", newline))
    notes.edit_note("Kiln", operation, "New", section="## Plan")
    assert file.read_bytes().decode() == (FRONT + BODY.replace(old, new)).replace("\n", newline)


def test_metadata_is_set_beside_the_keys_and_comments_that_were_there(save):
    file = save("kiln.md", FRONT + BODY)
    notes.edit_note("Kiln", "append", "", metadata={"status": "no"})
    assert notes.read_note("Kiln").frontmatter["status"] == "no"
    assert file.read_text().startswith(FRONT.removesuffix("---\n"))
    assert file.read_text().endswith(BODY)


def test_a_checksum_refuses_a_change_to_a_note_that_has_changed_since(save):
    file = save("Kiln.md", FRONT + BODY)
    checksum = notes.read_note("Kiln").checksum
    notes.edit_note("Kiln", "append", "First", expected_checksum=checksum)
    after = file.read_bytes()
    with pytest.raises(ToolError, match="no longer has that checksum"):
        notes.edit_note("Kiln", "append", "Second", expected_checksum=checksum)
    with pytest.raises(ToolError, match="no longer has that checksum"):
        notes.write_note("Kiln", "Second", expected_checksum=checksum)
    assert file.read_bytes() == after


def test_recent_activity_goes_by_the_timeframe(save):
    month_ago = time.time() - 30 * 86400
    os.utime(save("old.md", "Old"), (month_ago, month_ago))
    save("new.md", "New")
    assert [each.title for each in notes.recent_activity().result] == ["new"]
    assert [each.title for each in notes.recent_activity("2 months").result] == ["new", "old"]
