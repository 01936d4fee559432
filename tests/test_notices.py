"""Each test is a program of its own, because `logging` is set up for a whole process."""

import subprocess
import sys
from pathlib import Path

import pytest

NOTICES = """
from recurgent.notices import notice
notice("100% \\x1b[2Jdamaged")
notice("indexing", "info")
"""
PLAIN = "recurgent: 100% \\x1b[2Jdamaged\nrecurgent: indexing\n"
WARNING, INFO = "WARNING:recurgent:100% \\x1b[2Jdamaged\n", "INFO:recurgent:indexing\n"


def stderr_of(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not done.stdout
    return done.stderr


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("", PLAIN),
        ("structlog.configure([structlog.processors.JSONRenderer()])", PLAIN),
        ("logging.basicConfig()", WARNING),
        ("logging.basicConfig(level='INFO')", WARNING + INFO),
        ("logging.getLogger('recurgent').addHandler(logging.NullHandler())", ""),
    ],
)
def test_a_notice_is_shown_once_in_the_way_that_the_program_chose(setup, expected):
    assert stderr_of(f"import logging, structlog\n{setup}{NOTICES}") == expected


def test_a_program_that_logs_to_a_file_gets_notices_there_alone():
    assert not stderr_of(f"import logging; logging.basicConfig(filename='log'){NOTICES}")
    assert Path("log").read_text() == WARNING


def test_a_notice_configures_nothing():
    check = "assert not (logging.getLogger('recurgent').hasHandlers() or structlog.is_configured())"
    assert stderr_of(f"import logging, structlog{NOTICES}{check}") == PLAIN


def test_the_command_line_writes_to_stderr_whatever_is_set_up():
    code = "import logging, sys; logging.basicConfig(); sys.argv[1:] = ['notes', 'search', 'kiln']"
    command = [sys.executable, "-c", f"{code}; from recurgent.cli import main; main()"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert said.startswith("recurgent: there are no notes to search")
