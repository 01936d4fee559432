import textwrap

import pytest

from recurgent import RecurgentError
from unhooking import UNHOOK


@pytest.fixture
def agent_with(scripted):
    """An agent whose methods are the given programs, each tried once."""

    def make(programs, **settings):
        replies = {name: textwrap.dedent(code) for name, code in programs.items()}
        return scripted(replies, **{"max_attempts": 1, "store": False, **settings})[0]

    return make


@pytest.fixture
def run(agent_with):
    """`run(body, *args, **settings)` runs `body` as a method that takes `*args`."""

    def call(body, *args, **settings):
        code = "def run(self, *args):\n" + textwrap.indent(textwrap.dedent(body), "    ")
        return agent_with({"run": code}, **settings).run(*args)

    return call


@pytest.fixture
def failure(run):
    """As `run`, but the call must fail, and the error is the result."""

    def call(body, *args, **settings):
        with pytest.raises(RecurgentError) as caught:
            run(body, *args, **settings)
        return caught.value

    return call


@pytest.fixture
def unhooked(run):
    """Runs a statement with no audit hook in its way, and gives the name of what it raised."""

    def call(statement, *args, **settings):
        body = f"try:\n    {statement}\nexcept OSError as error:\n    return type(error).__name__"
        return run(f"{UNHOOK}\n{body}", *args, **{"role": "unhooked", **settings})

    return call
