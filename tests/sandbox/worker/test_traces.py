"""What one program leaves in a worker does not reach another's call."""

import random

import numpy as np
import pytest

import recurgent
from recurgent.sandbox.shared import traces

DRAW = "import random\nresult = random.random()"
SEED = "import random\nif args[0]: random.seed(42)\nresult = random.random()"
FIRST_OF_42 = random.Random(42).random()


@pytest.fixture(params=[False, True], ids=["isolated", "inline"])
def sandbox(request, backend):
    return "inline" if request.param else backend


def test_a_seed_ends_with_its_run(agent_with, sandbox):
    one, other = (agent_with({"seed": SEED, "draw": DRAW}, sandbox=sandbox) for _ in "ab")
    drawn = set()
    for _ in range(3):
        assert one.seed(True) == FIRST_OF_42
        drawn |= {other.draw(), one.draw(), one.seed(False)}
    assert len(drawn) == 9


def test_a_seed_ends_with_its_item(agent_with, sandbox):
    agent = agent_with({"seed": SEED}, sandbox=sandbox)
    results = recurgent.map(agent.seed, [True, False] * 5)
    assert results[::2] == [FIRST_OF_42] * 5 and len({*results[1::2]}) == 5


def test_a_seed_at_the_top_level_holds_for_each_item(agent_with):
    code = "import random\nrandom.seed(42)\ndef draw(self, x): return x * random.random()"
    assert recurgent.map(agent_with({"draw": code}).draw, [1] * 4) == [FIRST_OF_42] * 4


@pytest.mark.kernel("compiled packages")
def test_numpys_seed_ends_with_its_run(agent_with, sandbox):
    code = "import numpy as np\nif args[0]: np.random.seed(1)\nresult = np.random.rand()"
    agent = agent_with({"seed": code}, imports=["numpy"], sandbox=sandbox)
    seeded, drawn = zip(*[(agent.seed(True), agent.seed(False)) for _ in range(3)], strict=True)
    assert (len({*seeded}), len({*drawn})) == (1, 3)


def test_inline_programs_leave_the_hosts_generators_alone(agent_with):
    code = "import random, numpy\nrandom.seed(1)\nnumpy.random.seed(1)\nresult = random.random()"
    agent = agent_with({"seed": code, "draw": DRAW}, sandbox="inline", imports=["numpy"])
    before = random.getstate(), repr(np.random.get_state())
    agent.seed()
    agent.draw()
    assert (random.getstate(), repr(np.random.get_state())) == before


@pytest.mark.parametrize(
    ("leave", "look"),
    [
        ("sys.setrecursionlimit(150)", "sys.getrecursionlimit()"),
        ("os.environ['LEFT'] = '1'", "dict(os.environ)"),
        pytest.param(
            "os.environ.update(TZ='Asia/Tokyo')\ntime.tzset()",
            "time.tzname",
            marks=pytest.mark.kernel("time.tzset"),
        ),
        ("csv.field_size_limit(5)", "csv.field_size_limit()"),
        ("from csv import field_size_limit as limit\nlimit(5)", "csv.field_size_limit()"),
        ("calendar.setfirstweekday(6)", "calendar.firstweekday()"),
        ("locale.setlocale(locale.LC_ALL, 'C.UTF-8')", "locale.setlocale(locale.LC_ALL)"),
        ("math.pi = 3", "math.pi"),
        ("m = math\nm.left = 1", "hasattr(math, 'left')"),
        ("setattr(json.JSONEncoder, 'item_separator', ';')", "json.JSONEncoder.item_separator"),
        ("decimal.DefaultContext.prec = 2", "str(decimal.Decimal(1) / 3)"),
        ("Refused.left = 1", "hasattr(Refused, 'left')"),
    ],
)
def test_a_changed_setting_reaches_no_other_agent_or_program(agent_with, leave, look):
    imports = "".join(
        f"import {name}\n"
        for name in ("sys", "os", "time", "csv", "calendar", "locale", "math", "json", "decimal")
        if f"{name}." in leave + look or leave.startswith(f"m = {name}")
    )
    programs = {"leave": f"{imports}{leave}\nresult = 1", "look": f"{imports}result = {look}"}
    one, other = agent_with(programs), agent_with(programs)
    before = other.look()
    one.leave()
    assert other.look() == one.look() == before


@pytest.mark.parametrize(
    "code",
    [
        "import re, math\ndef f(self, xs):\n    xs.append(math.pi)\n    self.seen.add(re.I)",
        "import sys, numpy as np\nresult = np.append(np.setdiff1d(*args), sys.maxsize)",
        "import random\ndef f(self, row):\n    row['n'] = random.Random(1).random()",
        "import decimal\ndecimal.getcontext().prec = 5\ncontext['x'] = set.union({1}, {2})",
    ],
)
def test_ordinary_programs_share_workers(code):
    assert not traces.of(code).in_process
