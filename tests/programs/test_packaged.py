"""A package ships its programs, and none of its author's data."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recurgent import Agent
from recurgent.cli.app import app
from recurgent.testing import ScriptedProvider

PROJECT = """
[build-system]
requires = ["uv_build"]
build-backend = "uv_build"

[project]
name = "tidy"
version = "1"
"""
MODULE = '''
import recurgent

@recurgent.function(store="programs")
def first(text: str) -> str:
    """The first word.

    >>> first("a b")
    'a'
    """

class Counter(recurgent.Agent, store="programs"):
    def count(self, text: str) -> int: ...
'''
AUTHOR = """
import recurgent, tidy
from recurgent.testing import ScriptedProvider
provider = ScriptedProvider({
    "first": ["def first(self, text): return text[:text.index(' ')]",
              "def first(self, text): return text.split()[0]"],
    "count": "def count(self, text): return len(text.split())",
})
first = recurgent.function(tidy.first.__wrapped__, store="programs", provider=provider)
first("Jane Customer"), first("Customer"), tidy.Counter(provider=provider).count("Jane Customer")
"""
USER = "import tidy; print(tidy.first('x y'), *map(tidy.Counter().count, ['x y']))"


def python(*words, path=None, **options):
    paths = os.pathsep.join(filter(None, [str(path or ""), os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"PYTHONPATH": paths} | options.pop("env", {})
    command = [sys.executable, "-B", *map(str, words)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_wheel_runs_from_any_folder_and_holds_nothing_private(tmp_path):
    Path("src/tidy").mkdir(parents=True)
    Path("pyproject.toml").write_text(PROJECT)
    Path("src/tidy/__init__.py").write_text(MODULE)
    python("-c", AUTHOR, path="src")
    # uv has this backend built in, and it packs every file of the package.
    python("-m", "uv", "build", "--wheel", "--offline", "--no-cache", "--python", sys.executable)
    [wheel] = Path("dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if "programs/" in name and name[-1] != "/"]
        assert {Path(name).name for name in names} == {
            *("first.py", "first.json", "count.py", "count.json", ".gitignore")
        }
        assert not any(b"Customer" in archive.read(name) for name in names)
        archive.extractall(site := tmp_path / "site-packages")
    for path in files(site):
        path.chmod(0o555)
    (elsewhere := tmp_path / "another project").mkdir()
    (elsewhere / "pyproject.toml").touch()
    before = files(site)
    for frozen, folder in [("1", elsewhere), ("0", site.anchor)]:
        variables = {"RECURGENT_FROZEN": frozen, "RECURGENT_HOME": str(tmp_path / "user")}
        assert python("-c", USER, path=site, cwd=folder, env=variables) == "x 2\n"
    assert files(site) == before


@pytest.mark.parametrize("marker", ["__init__.py", "pyproject.toml"])
def test_private_files_leave_a_store_that_may_be_published_and_still_serve(marker):
    def agent(*codes, store="programs"):
        provider = ScriptedProvider(f"def half(self, n): return {code}" for code in codes)
        return Agent("halver", store=store, provider=provider)

    def run(*words):
        done = CliRunner().invoke(app, ["programs", *words, "--store", "programs"])
        assert done.exit_code == 0, done.output
        return done.stdout

    assert agent("[0, 0.5][n]", store="earlier").half(1) == 0.5
    assert (Path("earlier").rename("programs") / "halver/half.calls.json").exists()
    Path(marker).write_text(PROJECT)
    assert agent("2.0", "n / 2").half(4) == 2 and agent().half(1) == 0.5
    assert sorted(os.listdir("programs/halver")) == ["half.json", "half.py"]
    assert "n / 2" in run("diff", "halver")
    run("restore", run("forget", "halver").split("restore ")[1].split()[0])
    assert "n / 2" in run("diff", "halver") and not Path("programs/.trash").exists()
