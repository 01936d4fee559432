import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import recurgent
from portable import has_mode
from recurgent.signatures.previews import brief
from recurgent.storage import journal
from recurgent.storage.redaction import Redactor

ECHO = "def echo(self, x): return x"


def test_each_call_has_one_line_in_a_private_file(scripted, log_lines, home):
    agent, _ = scripted("result = 1 / 0", ECHO)
    agent.echo(1)
    agent.echo(2)
    written, reused = log_lines()
    assert (written["generation_attempt"], written["code"]) == (2, ECHO + "\n")
    assert written["failed_attempts"][0]["code"] == "result = 1 / 0\n"
    assert (reused["generation_attempt"], reused["args"], reused["result"]) == (0, [2], 2)
    assert reused["program_id"] == written["program_id"]
    assert "user_prompt" not in written
    assert has_mode((home / "recurgent.jsonl"), 0o600)


def test_debug_adds_prompts_and_state(scripted, log_lines):
    agent, provider = scripted(ECHO, debug=True)
    agent.remember(n=1).echo(1)
    [line] = log_lines()
    assert (line["user_prompt"], line["context"]) == (provider.requests[0].user_prompt, {"n": 1})


def test_keys_are_written_nowhere(scripted, home, monkeypatch):
    keys = ["given-as-a-setting", "found-in-the-environment", "sk-" + "shaped" * 5]
    monkeypatch.setenv("OPENAI_API_KEY", keys[1])
    agent, _ = scripted(
        {"echo": ECHO, "fail": "raise ValueError(args)"}, api_key=keys[0], debug=True
    )
    for key in keys:
        agent.remember(key=key).echo(
            [key, {key: 1}, "x" * 1989 + " " + key, "x" * 50 + " " + key + " y" * 99]
        )
        with pytest.raises(recurgent.ExecutionError):
            agent.fail(key)
    written = "".join(file.read_text() for file in home.rglob("*") if file.is_file())
    assert "[redacted]" in written
    assert not any(key[:10] in written for key in keys)


def test_long_values_are_cut(scripted, home):
    scripted(ECHO)[0].echo([["x" * 10_000] * 30] * 30)
    assert (home / "recurgent.jsonl").stat().st_size < 25_000


@given(
    st.recursive(
        st.floats() | st.integers() | st.text() | st.binary() | st.decimals() | st.datetimes(),
        lambda inner: st.lists(inner) | st.dictionaries(st.integers() | st.text(), inner),
    )
)
def test_any_value_is_logged_as_strict_json(value):
    shown = brief(value, Redactor())
    assert json.loads(json.dumps(shown, allow_nan=False)) == shown


def test_a_failure_to_log_never_fails_a_call(scripted, capsys):
    Path("file").touch()
    assert scripted(ECHO, log="file/log.jsonl")[0].echo(1) == 1
    assert "not being logged" in capsys.readouterr().err


def test_rotation_loses_no_line_across_threads(scripted, home, monkeypatch):
    monkeypatch.setattr(journal, "ROTATE_BYTES", 30_000)
    agent, _ = scripted(ECHO)
    with ThreadPoolExecutor(4) as threads:
        [*threads.map(agent.echo, range(200))]
    files = [home / "recurgent.jsonl", *home.glob("recurgent.jsonl.?")]
    results = [json.loads(line)["result"] for f in files for line in f.read_text().splitlines()]
    assert (len(files), sorted(results)) == (3, [*range(200)])


def test_a_deleted_or_torn_log_is_carried_on(scripted, home):
    agent, _ = scripted(ECHO)
    agent.echo(1)
    (log := home / "recurgent.jsonl").unlink()
    log.write_text('{"torn')
    agent.echo(2)
    assert json.loads(log.read_text().splitlines()[1])["result"] == 2
