"""What an agent's settings mean once it is running, pickled or kept."""

import pickle
from pathlib import Path

import pytest

from recurgent import DeniedError, tools
from recurgent.tools import context

ONE = "def one(self): return 1"


@pytest.mark.parametrize(
    "action",
    [
        "open('recurgent.toml', 'w')",
        "os.remove('recurgent.toml')",
        "open('calls.jsonl', 'a')",
        "open('calls.jsonl.1', 'w')",
        "open(glob.glob('kept/programs/*/*.py')[0], 'w')",
        "os.mkdir('kept/programs/new')",
        "shutil.rmtree(glob.glob('kept/programs/*/')[0])",
        "shutil.rmtree('kept')",
        "os.rename('kept', 'moved')",
        "os.replace('out.txt', 'recurgent.toml')",
    ],
)
def test_a_write_grant_leaves_out_the_store_the_log_and_the_settings(scripted, action):
    Path("recurgent.toml").write_text(text := 'store = "kept/programs"\nlog = "calls.jsonl"')
    save = "def save(self): return open('out.txt', 'w').write(open('recurgent.toml').read())"
    tidy = f"def tidy(self):\n    import glob, os, shutil\n    {action}"
    agent, _ = scripted(save, tidy, write=["."])
    assert agent.save() == len(text)
    with pytest.raises(DeniedError, match="which Recurgent relies on"):
        agent.tidy()
    assert agent.save() == len(text)


def test_a_grant_that_names_the_store_covers_it(scripted):
    code = "def mark(self): return open('programs/mark', 'w').write('x')"
    assert scripted(code, store="programs", write=[".", "programs"])[0].mark() == 1


def test_an_agent_that_was_allowed_by_keyword_can_be_unpickled(scripted):
    Path("recurgent.toml").write_text('read = ["data"]')
    agent, _ = scripted(ONE, read=["data"])
    assert agent.one() == pickle.loads(pickle.dumps(agent)).one() == 1


def test_a_kept_child_with_a_budget_of_its_own_needs_no_price():
    class Gateway:
        def generate_code(self, user_prompt, **request):
            return replies.pop(0)

    replies = [
        "def hire(self): self.clerk = self.delegate('clerk', budget={'model_calls': 3})",
        "def work(self): return self.clerk.one()",
        ONE,
    ]
    with context.within(context.Context({"provider": Gateway()})):
        agent = tools.call("create-agent", {"role": "boss"})
        tools.call("call-agent", agent | {"method": "hire"})
        assert tools.call("call-agent", agent | {"method": "work"})["value"] == 1
