import json
import subprocess
import sys

import pytest


def cli(*args, stdin=b""):
    command = [sys.executable, "-m", "recurgent", *args]
    return subprocess.run(command, capture_output=True, input=stdin)


def test_without_a_name_the_tools_are_listed():
    assert b"format-response" in cli("tool").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_arguments_come_from_standard_input_as_people_save_them(encoding):
    done = cli("tool", "format-response", "-", stdin='{"response": "é"}\r\n'.encode(encoding))
    assert json.loads(done.stdout)["formatted"] == "é"


def test_a_reply_cannot_steer_the_terminal():
    done = cli("tool", "format-response", json.dumps({"response": "\x9b2J"}))
    assert done.stdout.isascii() and json.loads(done.stdout)["formatted"] == "\x9b2J"


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["format-response"], "MISSING_REQUIRED"),
        (["format-response", "{a:1}"], "INVALID_JSON"),
        (["format-response", "[]"], "INVALID_PARAMETER"),
        (["nothing"], "TOOL_NOT_FOUND"),
    ],
)
def test_errors_are_json_on_standard_error(args, code):
    done = cli("tool", *args)
    assert (done.returncode, done.stdout, json.loads(done.stderr)["code"]) == (1, b"", code)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--tools", "agnets"], b"Did you mean `agents`"),
        (["--budget", "lots"], b"`budget` must be"),
        (["--agent", "recurgent:Agent"], b"no method to serve"),
    ],
)
def test_the_server_refuses_bad_options_before_it_starts(args, said):
    done = cli("mcp", *args)
    assert (done.returncode, done.stdout) == (1, b"") and said in done.stderr
