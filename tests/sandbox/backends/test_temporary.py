"""Each worker's private temporary folder."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from recurgent.sandbox.pool import pool

LEAVE = """
import os, pathlib, tempfile
path = pathlib.Path(tempfile.mkdtemp(), "note")
path.write_text("private")
os.mkdir(path.with_name("closed"), 0)
"""


def test_a_program_needs_no_grant_for_temporary_files(run):
    body = """
        import pathlib, shutil, tempfile
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as file:
            file.write(b"a")
            pathlib.Path(folder, "a").write_text("a")
            shutil.copy2(f"{folder}/a", f"{folder}/b")
            return pathlib.Path(folder, "b").read_text()
    """
    assert run(body) == "a"


def test_a_temporary_write_does_not_forbid_a_repair(scripted):
    body = "import tempfile\nwith tempfile.TemporaryDirectory() as d:\n    open(d + '/a', 'w')\n"
    agent, _ = scripted(body + "result = 1 / 0", "result = 1", write=["out"])
    assert agent.compute() == 1


def test_the_next_run_finds_the_folder_empty(run):
    body = "import os, tempfile\nfound = os.listdir(tempfile.gettempdir())\ntempfile.mkstemp()\n"
    assert run(body + "return found") == run(body + "return found") == []


@pytest.mark.parametrize("ending", ["pass", "while True: pass", "os._exit(1)"])
def test_the_folder_goes_with_its_worker(agent_with, ending):
    code = f"{LEAVE}open('out/path', 'w').write(str(path))\n{ending}\nresult = 1"
    agent_with({"leave": code}, write=["out"], timeout=0.5, tolerant=True).leave()
    pool.evict()
    assert Path("out/path").read_text().endswith("note")
    assert not Path(Path("out/path").read_text()).parents[2].exists()


def test_the_folders_go_when_the_host_is_killed():
    code = LEAVE + "result = str(path)"
    host = f"""
import psutil, recurgent, recurgent.testing
provider = recurgent.testing.ScriptedProvider({code!r})
print(recurgent.Agent.for_("a", provider=provider).leave(), flush=True)
psutil.Process().kill()
"""
    output = subprocess.run([sys.executable, "-c", host], capture_output=True, text=True).stdout
    root = Path(output.strip()).parents[3]
    while root.exists():
        time.sleep(0.01)
    assert root.name.startswith("recurgent-")


def test_another_worker_can_neither_read_nor_find_the_folder(run, failure, unhooked):
    path = run(LEAVE + "return path", role="owner")
    assert path.read_text() == "private"
    assert failure("return args[0].read_text()", path).error_type == "denied"
    root = path.parents[3]
    assert unhooked("open(args[0])", path) == "PermissionError"
    assert unhooked("os.listdir(args[0])", root, read=[root.parent]) == "PermissionError"
