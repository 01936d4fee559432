"""A grant stays with what was granted when a link takes its place."""

import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import recurgent
from recurgent import DeniedError, RecurgentError, tools
from recurgent.cli import options
from recurgent.sandbox import pool
from recurgent.testing import ScriptedProvider
from unhooking import UNHOOK

PROGRAMS = {
    "load": f"def load(self, path):\n    {UNHOOK}\n    return open(path).read()",
    "save": f"def save(self, path):\n    {UNHOOK}\n    open(path, 'r+').write('changed')",
}
FILE = "top/data/a.txt"


@pytest.fixture(autouse=True)
def folders(home):
    for top, text in (("top", "granted"), ("other", "private")):
        Path(top, "data").mkdir(parents=True)
        Path(top, "data/a.txt").write_text(text)


def replace_by_a_link(path):
    os.rename(path, "moved")
    Path(path).symlink_to(Path(path.replace("top", "other")).absolute())


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize(("grant", "method"), [("read", "load"), ("write", "save")])
@pytest.mark.parametrize(
    ("granted", "replaced"), [("top/data", "top/data"), ("top/data", "top"), (FILE, FILE)]
)
def test_a_grant_does_not_follow_a_new_link(agent_with, grant, method, granted, replaced, is_warm):
    agent = agent_with(PROGRAMS, **{grant: [granted]})
    if is_warm:
        getattr(agent, method)(FILE)
    replace_by_a_link(replaced)
    with pytest.raises(DeniedError, match="has become a link"):
        getattr(agent, method)(FILE)
    assert Path("other/data/a.txt").read_text() == "private"


def test_nor_does_it_for_children_pickles_and_executors(agent_with):
    agent = agent_with(PROGRAMS, read=["top/data"])
    assert agent.load(FILE) == "granted"
    pickled = pickle.dumps(agent)

    def items():
        yield FILE
        replace_by_a_link("top/data")
        yield FILE

    with ThreadPoolExecutor(1) as executor, pytest.raises(RecurgentError, match="become a link"):
        recurgent.map(agent.load, items(), executor=executor)
    for each in (agent.delegate("helper"), pickle.loads(pickled)):
        with pytest.raises(DeniedError):
            each.load(FILE)


def test_nor_for_the_agents_that_a_server_makes_later(monkeypatch):
    monkeypatch.setenv("RECURGENT_READ", "top/data")
    provider = ScriptedProvider("def load(self, path): return open(path).read()")
    with options.serving("test", {"provider": provider}):
        call = tools.call("create-agent", {"role": "reader"}) | {"method": "load", "args": [FILE]}
        assert tools.call("call-agent", call)["value"] == "granted"
        replace_by_a_link("top/data")
        with pytest.raises(tools.ToolError, match="has become a link"):
            tools.call("call-agent", call)


def test_a_link_that_appears_while_a_worker_starts_is_not_followed(agent_with, monkeypatch):
    agent, take = agent_with(PROGRAMS, read=["top/data"]), pool.pool.take

    def late(*arguments):
        if not os.path.islink("top/data"):
            replace_by_a_link("top/data")
        return take(*arguments)

    monkeypatch.setattr(pool.pool, "take", late)
    with pytest.raises(DeniedError):
        agent.load(FILE)


@pytest.mark.parametrize("target", ["top/new.txt", "top/new/deeper"])
def test_a_missing_target_is_not_created_through_a_link(agent_with, target):
    agent = agent_with(PROGRAMS, write=[target])
    replace_by_a_link("top")
    with pytest.raises(DeniedError):
        agent.save(target)
    assert os.listdir("other") == ["data"]


def test_a_folder_that_is_made_again_keeps_its_grant(agent_with):
    agent = agent_with(PROGRAMS, read=["top/data"])
    assert agent.load(FILE) == "granted"
    shutil.rmtree("top")
    shutil.copytree("other", "top")
    assert agent.load(FILE) == "private"


def test_a_link_that_was_granted_stays_with_its_first_target(agent_with):
    Path("current").symlink_to("top")
    agent = agent_with(PROGRAMS, read=["current"], max_attempts=1)
    assert agent.load("current/data/a.txt") == "granted"
    Path("current").unlink()
    Path("current").symlink_to("other")
    assert agent.load(FILE) == "granted"
    with pytest.raises(RecurgentError):
        agent.load("current/data/a.txt")
