"""Lets one test run on every system."""

import os
import shutil
import stat
import sys

import pytest

IS_WINDOWS = sys.platform == "win32"


def has_mode(path, mode):
    """Windows has no modes, so there the file need only exist."""
    found = stat.S_IMODE(os.stat(path).st_mode)
    return IS_WINDOWS or found == mode


def set_user_home(monkeypatch, folder):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))


def require_git():
    if IS_WINDOWS and not shutil.which("git"):
        pytest.skip("Windows has no git until it is installed")
