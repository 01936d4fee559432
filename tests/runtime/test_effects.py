"""A repair is answered from the record of the call, so that nothing outside happens twice."""

import http.server
import pickle
import subprocess
import sys
import textwrap
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recurgent
from fake_services import FakeModels
from portable import has_mode
from recurgent import Agent, ExecutionError, Refused, read_only
from recurgent.testing import ScriptedProvider


def program(name, *lines, parameters=""):
    return f"def {name}(self{parameters}):\n" + textwrap.indent("\n".join(lines), "    ")


def checkout(*lines):
    return program("checkout", *lines)


CRASH = "[][0]"


@pytest.fixture
def charges():
    return []


@pytest.fixture
def charge(charges):
    def charge(amount, currency="EUR"):
        charges.append(amount)
        return {"receipt": len(charges)}

    return charge


@pytest.fixture
def server():
    received = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"ticket": %d}' % len(received))

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        running.host, running.received = f"127.0.0.1:{running.server_port}", received
        yield running
        running.shutdown()


def post(server, body):
    return f"json.load(urllib.request.urlopen('http://{server.host}/orders', b'{body}'))"


def test_the_repair_sees_what_the_tool_returned(scripted):
    def search(query):
        queries.append(query)
        return [{"doc": "tariffs.md", "score": 3}]

    queries, first = [], "def find(self, q):\n    return [hit['id'] for hit in search(q)]"
    agent, provider = scripted(first, first.replace("'id'", "'doc'"), tools=[search])
    assert (agent.find("cheap"), queries) == (["tariffs.md"], ["cheap"])
    assert "{'doc': 'tariffs.md', 'score': 3}" in provider.requests[1].user_prompt


def test_a_crash_after_a_charge_is_repaired_with_one_charge(scripted, charge, charges):
    replies = checkout("return charge(50)['id']"), checkout("return charge(amount=50)['receipt']")
    agent, provider = scripted(*replies, tools=[charge])
    assert (agent.checkout(), charges) == (1, [50])
    assert (
        "already done this, which cannot be undone: charge(50)" in provider.requests[1].user_prompt
    )
    assert (agent.checkout(), charges) == (2, [50, 50])


def test_two_equal_calls_are_two_effects(scripted, charge, charges):
    both = "return [charge(5)['receipt'], charge(5)['receipt']]"
    agent, _ = scripted(checkout("charge(5)", CRASH), checkout(both), tools=[charge])
    assert (agent.checkout(), charges) == ([1, 2], [5, 5])


@pytest.mark.parametrize(
    "repair",
    [
        ["charge(60)"],
        ["charge(7)", "charge(50)"],
        ["try:", "    charge(60)", "except Exception:", "    return 'caught'"],
    ],
)
def test_a_different_call_stops_the_call_and_the_error_lists_what_was_done(
    scripted, charge, charges, repair
):
    first = checkout("charge(50)", "charge(7)", CRASH)
    agent, provider = scripted(first, checkout(*repair), tools=[charge])
    with pytest.raises(ExecutionError) as failure:
        agent.checkout()
    assert "once: charge(50); charge(7)." in str(failure.value)
    assert (charges, len(provider.requests)) == ([50, 7], 2)


def test_a_repair_may_not_pass_over_a_charge(scripted, charge, charges):
    replies = (
        checkout("charge(50)", CRASH),
        checkout("return 'free'"),
        checkout("return charge(50)"),
    )
    agent, provider = scripted(*replies, tools=[charge])
    assert (agent.checkout(), charges) == ({"receipt": 1}, [50])
    assert "left out a call" in provider.requests[2].user_prompt


def test_every_way_of_giving_up_tells_what_was_done(scripted, charge):
    first = checkout("charge(50)", CRASH)
    for replies in ([first] * 3, [first], [first, checkout("raise Refused('no')")]):
        agent, _ = scripted(*replies, tools=[charge], store=False)
        with pytest.raises((ExecutionError, Refused), match=r"once: charge\(50\)"):
            agent.checkout()


def test_a_secret_stays_out_of_that_list_and_out_of_the_store(scripted, home):
    def log_in(user, password):
        return {"session_token": "tok-8f3a9c1d7e5b"}

    code = program("go", "log_in('ann', self.word[::-1])['id']")
    agent, provider = scripted({"go": code}, tools=[log_in])
    agent.word = "9z8y7x-drowssap"
    with pytest.raises(ExecutionError, match=r"log_in\('ann', .*redacted") as failure:
        agent.go()
    [kept] = home.rglob("*.failure.local")
    for text in (str(failure.value), kept.read_text(), provider.requests[-1].user_prompt):
        assert "password-x7y8z9" not in text and "tok-8f3a9c1d7e5b" not in text
    assert has_mode(kept, 0o600)


def test_with_no_samples_a_repair_is_told_only_the_names(scripted, charge):
    first = program("pay", "return charge(n)['id']", parameters=", n")
    agent, provider = scripted(first, first.replace("'id'", "'receipt'"), tools=[charge], samples=0)
    assert agent.pay(7351) == 1
    assert "undone: charge" in provider.requests[1].user_prompt
    assert "7351" not in provider.requests[1].user_prompt


def test_a_request_is_sent_once(scripted, server):
    replies = [checkout(f"return {post(server, 'tea')}[{key!r}]") for key in ("id", "ticket")]
    agent, _ = scripted(*replies, hosts=[server.host])
    assert (agent.checkout(), server.received) == (1, ["tea"])


def test_a_request_with_another_body_is_not_sent(scripted, server):
    replies = checkout(post(server, "tea"), CRASH), checkout(post(server, "milk"))
    agent, _ = scripted(*replies, hosts=[server.host])
    with pytest.raises(ExecutionError, match=f"once: POST http://{server.host}/orders"):
        agent.checkout()
    assert server.received == ["tea"]


def test_a_program_that_wrote_a_file_is_not_run_again(scripted, tmp_path):
    (folder := tmp_path / "out").mkdir()
    write = f"open({str(folder / 'ledger')!r}, 'a').write('x')"
    agent, provider = scripted(checkout(write, CRASH), checkout(write), write=[folder])
    with pytest.raises(ExecutionError, match="Repeat the call"):
        agent.checkout()
    assert ((folder / "ledger").read_text(), len(provider.requests)) == ("x", 1)
    agent.checkout()
    assert "IndexError" in provider.requests[1].user_prompt


def test_a_read_only_function_may_be_called_otherwise(scripted):
    def price(item):
        return {"tea": 3}.get(item)

    replies = checkout("return price('teas') + 1"), checkout("return price('tea') + 1")
    assert scripted(*replies, tools=[read_only(price)])[0].checkout() == 4
    with pytest.raises(ExecutionError, match="read_only"):
        scripted(*replies, tools=[price], store=False)[0].checkout()


@read_only
def decorated(n):
    return n + 1


@pytest.mark.parametrize("tool", [decorated, read_only(abs)])
def test_a_read_only_function_is_pickled_with_its_mark(scripted, tool):
    agent, _ = scripted(checkout(f"return {tool.__name__}(-3)"), tools=[tool])
    first = agent.checkout()
    copy = pickle.loads(pickle.dumps(agent))
    assert copy.checkout() == first == tool(-3)
    assert copy._internals.host_tools[tool.__name__].read_only


def test_what_was_read_before_an_effect_is_read_the_same_by_the_repair(scripted, charge, charges):
    @read_only
    def balance():
        return 100 - sum(charges)

    lines = "charge(balance())", "return balance()"
    agent, _ = scripted(checkout(lines[0], CRASH), checkout(*lines), tools=[balance, charge])
    assert (agent.checkout(), charges) == (0, [100])


def test_a_reading_from_before_an_effect_is_never_given_after_it(scripted, charge, charges):
    @read_only
    def balance():
        return 100 - sum(charges)

    repair = checkout("charge(30)", "return balance()")
    for first in (checkout("balance()", CRASH), checkout("balance()", "charge(30)", CRASH)):
        charges.clear()
        agent, _ = scripted(first, repair, tools=[balance, charge], store=False)
        assert agent.checkout() == 70


def test_a_models_answer_is_the_same_for_the_repair(scripted, charge, charges):
    line = "charge(ask('How much?', int))"
    script = {"checkout": [checkout(line, CRASH), checkout(line)], "ask": ["12", "13"]}
    scripted(script, tools=[charge])[0].checkout()
    assert charges == [12]


def test_an_exception_is_recorded_too(scripted):
    def send():
        sent.append(1)
        raise LookupError("no such address")

    sent, repair = [], checkout("try:", "    send()", "except LookupError:", "    return 'bounced'")
    agent, _ = scripted(checkout("send()"), repair, tools=[send])
    assert (agent.checkout(), sent) == ("bounced", [1])


def test_a_childs_effects_are_answered_when_its_parent_is_repaired(scripted, charge, charges):
    pay = "Agent.for_('till').pay()"
    script = {
        "checkout": [checkout("charge(5)", pay, CRASH), checkout("charge(5)", f"return {pay}")],
        "pay": [program("pay", f"return charge(5)[{key!r}]") for key in ("id", "receipt")],
    }
    assert (scripted(script, tools=[charge])[0].checkout(), charges) == (2, [5, 5])


@pytest.mark.kernel("threads")
def test_effects_of_threads_are_matched_in_any_order(scripted, charge, charges):
    def spread(amounts):
        return f"with ThreadPoolExecutor(4) as pool: list(pool.map(charge, {amounts}))"

    replies = checkout(spread([1, 2, 3]), CRASH), checkout(spread([4, 3, 2, 1]))
    scripted(*replies, tools=[charge])[0].checkout()
    assert sorted(charges) == [1, 2, 3, 4]


def till(charges, *replies):
    class Till(Agent):
        paid: int = 0
        receipts: list[dict] = []  # noqa: RUF012

        def pay(self, order):
            charges.append(order["sum"])
            order["is_paid"] = True
            self.paid += order["sum"]
            self.receipts.append({"order": order})
            return self.receipts[-1]

        @read_only
        def tax(self, amount):
            return amount // 10

    return Till(provider=ScriptedProvider(*replies))


def test_a_real_methods_changes_to_state_and_arguments_are_made_once(charges):
    start = "order = {'sum': 50}", "receipt = self.pay(order)"
    first = checkout(*start, "self.tax(1)", CRASH)
    agent = till(charges, first, checkout(*start, "receipt['tax'] = self.tax(50)", "return order"))
    held = agent.receipts
    assert agent.checkout() == {"sum": 50, "is_paid": True}
    assert (charges, agent.paid) == ([50], 50)
    assert held == [{"order": {"sum": 50, "is_paid": True}, "tax": 5}] and held is agent.receipts


def test_a_real_method_that_would_find_another_state_is_a_different_call(charges):
    pay = "self.pay({'sum': 50})"
    agent = till(charges, checkout(pay, CRASH), checkout("self.paid = 1", pay))
    with pytest.raises(ExecutionError, match="another state"):
        agent.checkout()
    assert (charges, agent.paid, agent.receipts) == ([50], 0, [])


def test_a_call_with_more_steps_than_a_record_holds_is_not_run_again(scripted, charge, charges):
    many = "for n in range(10_001): charge(n)"
    agent, provider = scripted(checkout(many, CRASH), checkout(many), tools=[charge], timeout=120)
    with pytest.raises(ExecutionError, match="not run again"):
        agent.checkout()
    assert (len(charges), len(provider.requests)) == (10_001, 1)


@pytest.mark.parametrize("subjects", [("Hi", "Hi", "Hi"), ("Hi", "Hello", "Hi")])
def test_an_example_sends_at_most_one_mail(subjects):
    def send(to, subject):
        mails.append(to)

    class Greeter(Agent):
        def greet(self, to: str) -> str:
            """
            >>> self.greet("test@example.com")
            'sent'
            """

    mails, results = [], ("done", "ok", "sent")
    replies = [
        f"def greet(self, to):\n    send(to, {subject!r})\n    return {result!r}"
        for subject, result in zip(subjects, results, strict=True)
    ]
    assert (
        Greeter(provider=ScriptedProvider(*replies), tools=[send]).greet("a@example.com") == "sent"
    )
    assert mails == ["test@example.com", "a@example.com"]


def test_a_program_whose_call_fails_a_taught_example_is_repaired_by_the_next_call(scripted, charge):
    wrong, right = (program("fee", f"charge({n})", f"return {n}") for n in (1, 2))
    agent, _ = scripted(wrong, *[right] * 4, tools=[charge])
    agent.fee()
    recurgent.teach(agent.fee, returns=2)
    with pytest.raises(recurgent.ContractViolationError, match="read_only"):
        agent.fee()
    assert agent.fee() == 2


PAY = program("pay", "return 10 // charge(n)['receipt'] // (n - 3)", parameters=", n")
PAY_REPAIRED = PAY.replace("(n - 3)", "((n - 3) or 1)")


def test_an_item_of_a_map_is_repaired_with_one_charge(scripted, charge, charges):
    agent, _ = scripted(PAY, PAY_REPAIRED, tools=[charge])
    assert len(recurgent.map(agent.pay, [1, 2, 3, 4])) == 4
    assert charges == [1, 2, 3, 4]


def test_a_frozen_map_charges_a_failing_item_once(scripted, charge, charges):
    scripted(PAY, tools=[charge])[0].pay(1)
    agent, _ = scripted(tools=[charge], frozen=True, tolerant=True)
    assert [it.status for it in recurgent.map(agent.pay, [2, 3, 4])] == ["ok", "error", "ok"]
    assert charges == [1, 2, 3, 4]


def test_a_later_item_of_a_batch_is_not_charged_twice_for_an_earlier_ones_failure(
    scripted, charge, charges
):
    lines = "if n == 4: charge(n)", "return n if n != 2 else 'two'"
    code = program("pay", *lines, parameters=", n")
    agent, _ = scripted({"pay": code}, tools=[charge], deliverable=int, tolerant=True)
    outcomes = recurgent.map(agent.pay, [0, 1, 2, 3, 4, 5])
    assert ([each.value for each in outcomes], charges) == ([0, 1, None, 3, 4, 5], [4])


def test_a_repeat_of_a_call_that_was_not_repaired_does_not_act_and_crash_again(
    scripted, charge, charges
):
    agent, _ = scripted(PAY, tools=[charge])
    agent.pay(1)
    with pytest.raises(ZeroDivisionError, match="could not be repaired"):
        agent.pay(3)
    again, provider = scripted(PAY_REPAIRED, tools=[charge])
    again.pay(2)
    again.pay(3)
    assert charges == [1, 3, 2, 3] and "ZeroDivisionError" in provider.requests[0].user_prompt


def test_a_failure_that_was_not_repaired_is_told_to_another_process(scripted, home):
    @read_only
    def search():
        return {"doc": "tariffs.md"}

    agent, _ = scripted({"find": program("find", "return search()['id']")}, tools=[search])
    with pytest.raises(KeyError):
        agent.find()
    code = """
from recurgent import Agent, testing
provider = testing.ScriptedProvider("def find(self):\\n    return 1")
Agent("helper", provider=provider).find()
print(provider.requests[0].user_prompt)
"""
    prompt = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert all(part in prompt for part in ("search()['id']", "KeyError", "'doc': 'tariffs.md'"))
    assert not [*home.rglob("*.failure.local")]


STEPS = st.lists(st.tuples(st.sampled_from(["tool", "child", "http", "read"]), st.integers(0, 2)))


@settings(max_examples=60)
@given(
    steps=STEPS.map(lambda steps: steps[:5]),
    crashes=st.lists(st.tuples(st.integers(0, 5), st.sampled_from(["raise", "die"])), max_size=3),
    child_crashes=st.booleans(),
)
def test_wherever_a_program_crashes_no_effect_happens_twice(server, steps, crashes, child_crashes):
    def act(label):
        server.received.append(label)
        return len(server.received)

    server.received.clear()
    code = {
        "tool": "act('{}')",
        "child": "Agent.for_('clerk').work('{}')",
        "http": post(server, "{}") + "['ticket']",
        "read": "abs(-{})",
    }
    lines = ["got = []", *(f"got.append({code[kind].format(n)})" for kind, n in steps)]
    failure = {"raise": CRASH, "die": "os.abort()"}
    crashing = [checkout(*lines[: at + 1], failure[how], *lines[at + 1 :]) for at, how in crashes]
    work = program("work", "return act(label)", parameters=", label")
    script = {
        "checkout": [*crashing, checkout(*lines, "return got")],
        "work": [work.replace("return act(label)", "act(label)[0]")] * child_crashes + [work],
    }
    agent = Agent(
        "shop",
        provider=ScriptedProvider(script),
        tools=[act, read_only(abs)],
        hosts=[server.host],
        store=False,
        max_attempts=4,
    )
    got = agent.checkout()
    effects = [str(n) for kind, n in steps if kind != "read"]
    assert server.received == effects
    numbers = iter(range(1, 6))
    assert got == [n if kind == "read" else next(numbers) for kind, n in steps]


def test_a_small_model_is_shown_what_the_tool_gave_to_any_attempt(charge, charges):
    replies = checkout(CRASH), checkout("return charge(5)['id']"), checkout("return charge(5)")
    provider = ScriptedProvider(*replies)
    provider.small = True
    assert (Agent("shop", provider=provider, tools=[charge]).checkout(), charges) == (
        {"receipt": 1},
        [5],
    )
    assert "{'receipt': 1}" in provider.requests[2].user_prompt


def test_a_kept_failure_with_half_a_character_does_not_block_later_requests():
    with FakeModels() as models:
        agent = Agent("shop", model="served", base_url=models.url, max_attempts=1)
        models.script(checkout("raise ValueError('\\udfff')"), checkout("return 1"))
        with pytest.raises(ExecutionError):
            agent.checkout()
        assert agent.checkout() == 1
