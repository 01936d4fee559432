"""Runs the tutorial and the recipe for teams as a reader would, with real git, uvicorn and curl."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import amounts
from fake_services import FakeModels

DOCS = Path(__file__).parents[2] / "docs"
ADD = "def add(self, x): self.memory += x"
FIRST = """def order(self, text):
    count, item = text.split(maxsplit=1)
    return Order(count=int(count), item=item)
"""
REPAIRED = FIRST.replace("int(count)", 'int(count.replace(",", ""))')
#: The page's stand-in for the id of the call that failed.
CALL_ID = "4f9c21d0"


@contextlib.contextmanager
def serving(command):
    """Run the page's server on a socket that is already listening, and give its port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = command.replace("--port 8000", f"--fd {listener.fileno()}")
        words = ["bash", "-c", f"exec env {command}"]
        server = subprocess.Popen(words, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL)
        try:
            yield listener.getsockname()[1]
        finally:
            server.terminate()
            server.wait()


def follow(page):
    """Save the page's files and run its commands, which must print what it states."""
    port, call_id = 0, CALL_ID
    with contextlib.ExitStack() as stack:
        for language, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
            if language in ("python", "toml"):
                Path(text.split()[1]).write_text(text)
            steps = re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]
            for command, _, stated in (step.partition("\n") for step in steps):
                if command.endswith(" &"):
                    port = stack.enter_context(serving(command.removesuffix(" &")))
                    continue
                command = command.replace(":8000", f":{port}").replace(CALL_ID, call_id)
                ran = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
                assert ran.returncode == 0, (command, ran.stdout, ran.stderr)
                printed = ran.stdout.replace(str(Path.cwd()), "/project").strip()
                pattern = re.escape(stated.strip()).replace(re.escape("..."), ".*")
                found = re.fullmatch(pattern.replace(CALL_ID, "([0-9a-f]{8})"), printed)
                assert found, f"$ {command}\n{printed}"
                call_id = found[1] if found.groups() else call_id


@pytest.fixture
def model(repo, monkeypatch):
    """A scripted model for a reader's shell, which has `recurgent` and can commit."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, value in {"name": "Test", "email": "test@example.invalid"}.items():
        repo.git("config", f"user.{name}", value)
    with FakeModels() as server:
        monkeypatch.setenv("RECURGENT_BASE_URL", server.url)
        monkeypatch.setenv("RECURGENT_MODEL", "scripted")
        yield server


def test_the_tutorial_goes_from_a_messy_column_to_a_committed_program(model, repo):
    model.script(lambda request: ADD if request.method == "add" else amounts.version_for(request))
    follow(DOCS / "tutorial.md")
    committed = [Path(name).suffix for name in repo.git("ls-files", "programs/cleaning").split()]
    assert sorted(committed) == [".example", ".json", ".py"]


def test_a_service_goes_from_its_declaration_to_an_approved_repair(model):
    model.script(FIRST, REPAIRED)
    follow(DOCS / "recipes/team.md")
    assert len(model.requests) == 2
