"""A client specifies and corrects an agent: the official client, with scripted programs."""

import contextlib
import json

import mcp
import pytest
from anyio.from_thread import start_blocking_portal

from recurgent.mcp.server import server_of
from recurgent.testing import ScriptedProvider
from recurgent.tools.groups import Catalog

LOWER = "def slug(self, text):\n    return text.lower()"
DASHED = LOWER + ".replace(' ', '-')"
EXAMPLE = {"args": ["Two Words"], "returns": "two-words"}


class Client:
    def __init__(self, portal, session):
        self.portal, self.session = portal, session

    def reply(self, name, **arguments):
        return self.portal.call(self.session.call_tool, name, arguments)

    def __call__(self, name, **arguments):
        return json.loads(self.reply(name, **arguments).content[0].text)

    def slug(self, text, **more):
        return self("call-agent", agent_id=self.id, method="slug", args=[text], **more)["value"]


@pytest.fixture
def connect():
    with start_blocking_portal() as portal, contextlib.ExitStack() as stack:

        def to(*replies, **settings):
            provider = ScriptedProvider(*replies)
            session = mcp.Client(server_of(Catalog(["agents"]), {"provider": provider, **settings}))
            client = Client(portal, stack.enter_context(portal.wrap_async_context_manager(session)))
            client.id = client("create-agent", role="editor", state={"total": 5})["agent_id"]
            return client, provider.requests

        yield to


def test_a_description_and_examples_specify_a_method(connect):
    client, requests = connect(LOWER, DASHED)
    assert client.slug("A B", description="Make a URL's slug.", examples=[EXAMPLE]) == "a-b"
    assert "Make a URL's slug." in requests[0].user_prompt
    assert "must return 'two-words'" in requests[0].user_prompt
    assert (client.slug("C D"), len(requests)) == ("c-d", 2)
    [listed] = client("list-agents")["agents"]
    assert listed == {
        "agent_id": client.id,
        "role": "editor",
        "state_keys": ["total"],
        "methods": ["slug"],
        "descriptions": {"slug": "Make a URL's slug."},
    }


def test_a_new_description_has_the_program_reconsidered_and_keeps_the_examples(connect):
    client, requests = connect(DASHED, LOWER + "[:9]", DASHED + "[:9]")
    client.slug("A", description="A slug.", examples=[EXAMPLE])
    assert client.slug("A Very Long One", description="A slug of 9 characters.") == "a-very-lo"
    assert DASHED in requests[1].user_prompt and len(requests) == 3


def test_examples_that_come_with_every_call_stay_with_the_state_in_which_they_came(connect):
    client, _ = connect("def add(self, n):\n    self.total += n\n    return self.total")
    call = {"agent_id": client.id, "method": "add", "examples": [{"args": [3], "returns": 8}]}
    assert [client("call-agent", **call, args=[3])["value"] for _ in range(3)] == [8, 11, 14]


def test_a_wrong_result_is_corrected_by_teaching(connect):
    client, _ = connect(LOWER, DASHED)
    assert client.slug("Two Words") == "two words"
    taught = client("teach-agent", agent_id=client.id, method="slug", **EXAMPLE)
    assert (taught["example_count"], client.slug("A B")) == (1, "a-b")


def test_teaching_takes_the_state_from_before_the_wrong_call_and_changes_none(connect):
    add = "def add(self, n):\n    self.total += n\n    return self.total"
    client, _ = connect(add.replace("+=", "*="), add)
    call = {"agent_id": client.id, "method": "add", "args": [3]}
    assert client("call-agent", **call)["value"] == 15
    client("teach-agent", **call, returns=8, state={"total": 5})
    assert client("call-agent", **call)["value"] == 18


@pytest.mark.parametrize("by", ["agent_id", "role"])
def test_a_program_is_forgotten_into_the_trash(connect, home, by):
    client, _ = connect(LOWER, DASHED)
    client.slug("A B")
    named = {by: client.id if by == "agent_id" else "editor"}
    forgotten = client("forget-program", method="slug", **named)
    assert "programs restore" in forgotten["way_back"] and [*home.rglob("slug.py.deleted")]
    assert client.slug("A B") == "a-b"


def test_a_client_cannot_remove_a_persons_program_nor_change_a_frozen_store(connect, home):
    client, _ = connect(LOWER)
    client.slug("A B")
    frozen, _ = connect(frozen=True)
    assert frozen("forget-program", role="editor", method="slug")["code"] == "FROZEN"
    assert frozen("teach-agent", agent_id=frozen.id, method="slug", **EXAMPLE)["code"] == "FROZEN"
    [file] = home.rglob("slug.py")
    file.write_text(DASHED)
    assert "only a person" in client("forget-program", role="editor", method="slug")["message"]
    assert client.slug("A B") == "a-b"


@pytest.mark.parametrize(
    ("replies", "status"),
    [
        (['{"tool": "compute"}', '{"code": "1"}'], "max_iterations"),
        (['{"tool": "final-answer"}', " "], "error"),
        ([], "error"),
        (['{"tool": "final-answer"}', "42"], "completed"),
    ],
)
def test_a_run_that_ends_without_an_answer_sets_is_error(connect, replies, status):
    reply = connect(*replies)[0].reply("run-agent", task="Go.", max_iterations=1)
    assert (reply.structured_content["status"], reply.is_error) == (status, status != "completed")
