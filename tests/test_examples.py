"""Each example runs in the real sandbox, on scripted replies from a loopback server."""

import io
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from fake_services import Fail, FakeModels, Say, send, serving
from recurgent import Agent

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def server(home, monkeypatch):
    with FakeModels() as fake:
        monkeypatch.setenv("RECURGENT_BASE_URL", fake.url)
        monkeypatch.setenv("RECURGENT_MODEL", "scripted")
        yield fake


@pytest.fixture
def run(server, monkeypatch, capsys):
    """`run(name, *argv, programs=[...], answer=...)` gives the lines that the example printed."""

    def run_example(name, *argv, programs=(), answer=lambda request: Fail(400)):
        def reply(request):
            if request.method is None:
                return answer(request)
            written = (code for code in programs if f"def {request.method}(" in code)
            return next(written, Fail(400, f"{request.method} is not scripted"))

        server.script(reply)
        script = str(EXAMPLES / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [script, *map(str, argv)])
        runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run_example


def method(signature, *lines):
    return "\n    ".join([f"def {signature}:", *lines])


@pytest.fixture
def grants(monkeypatch):
    """The grants that an example gives its agents, as pairs of a kind and a value."""
    given, make = [], Agent.for_

    def for_(role, **settings):
        for kind in ("read", "write", "hosts", "imports", "tools"):
            given.extend((kind, str(value)) for value in settings.get(kind, ()))
        return make(role, **settings)

    monkeypatch.setattr(Agent, "for_", staticmethod(for_))
    return given


def test_calculator_needs_no_model_the_second_time(run):
    programs = [
        method("add(self, x)", "self.memory += x", "return self.memory"),
        method("sqrt(self, x)", "return math.sqrt(x)"),
    ]
    results = ["memory: 8", "sqrt(144): 12.0"]
    assert run("calculator", programs=programs) == [*results, "model requests: 2"]
    assert run("calculator") == [*results, "model requests: 0"]


def test_stats_follows_its_data(run):
    programs = [
        method("mean(self)", "return statistics.fmean(self.data)"),
        method("median(self)", "return statistics.median(self.data)"),
    ]
    assert run("stats", programs=programs)[:2] == ["mean: 5.0", "median: 4.5"]
    assert run("stats", 1, 2, 9) == ["mean: 4.0", "median: 2.0", "mean with an outlier: 28.0"]


def test_file_inspector_reads_its_one_file(run, grants):
    (file := Path("notes.txt")).write_text("to be or\nnot to be to\n")
    programs = [
        method("count_lines(self, path)", "with open(path) as file:", "    return len([*file])"),
        method("size_in_bytes(self, path)", "return os.path.getsize(path)"),
        method(
            "most_common_words(self, path, count)",
            "return Counter(Path(path).read_text().split()).most_common(count)",
        ),
    ]
    assert run("file_inspector", file, programs=programs) == [
        "lines: 2",
        "bytes: 22",
        "commonest words: [('to', 3), ('be', 2), ('or', 1)]",
    ]
    assert grants == [("read", str(file.resolve()))]


def test_filesystem_reads_a_folder_and_cannot_write_to_it(run):
    (folder := Path("project")).mkdir()
    for name, size in {"a.py": 1, "b.py": 30, "c.md": 2}.items():
        (folder / name).write_text("x" * size)
    programs = [
        method("list_names(self, folder)", "return sorted(os.listdir(folder))"),
        method(
            "count_files_by_extension(self, folder)",
            "return dict(Counter(file.suffix for file in sorted(Path(folder).rglob('*'))))",
        ),
        method(
            "name_of_largest_file(self, folder)",
            "return max(Path(folder).iterdir(), key=lambda file: file.stat().st_size).name",
        ),
        method("create_empty_file(self, path)", "Path(path).touch()"),
    ]
    *results, denial = run("filesystem", folder, programs=programs)
    assert results == [
        "names: ['a.py', 'b.py', 'c.md']",
        "by extension: {'.py': 2, '.md': 1}",
        "largest: b.py",
    ]
    assert denial.startswith("denied:") and "write=" in denial
    assert not (folder / "visited.txt").exists()


def test_csv_explorer_answers_from_the_rows_that_it_loaded(run, grants):
    (file := Path("prices.csv")).write_text("item,price\ntea,3\ncake,10\n")
    programs = [
        method(
            "load(self, path)",
            "with open(path, newline='') as file:",
            "    self.rows = list(csv.DictReader(file))",
        ),
        method("column_names(self)", "return list(self.rows[0])"),
        method("average(self, key)", "return statistics.fmean(float(r[key]) for r in self.rows)"),
        method("row_with_highest(self, key)", "return max(self.rows, key=lambda r: float(r[key]))"),
    ]
    assert run("csv_explorer", file, "price", programs=programs) == [
        "rows: 2",
        "columns: ['item', 'price']",
        "average: 6.5",
        "highest: {'item': 'cake', 'price': '10'}",
    ]
    assert grants == [("read", str(file.resolve()))]


def test_http_client_reaches_the_port_of_its_url(run, grants):
    programs = [
        method("status_code(self, url)", "return urllib.request.urlopen(url).status"),
        method(
            "response_header(self, url, name)", "return urllib.request.urlopen(url).headers[name]"
        ),
        method("get_text(self, url)", "return urllib.request.urlopen(url).read().decode()"),
    ]

    def page(handler):
        send(handler, f"This is {handler.path}".encode(), headers={"Content-Type": "text/plain"})

    with serving(page) as url:
        printed = run("http_client", f"{url}/page", programs=programs)
    assert printed == ["status: 200", "type: text/plain", "text: This is /page"]
    assert grants == [("hosts", url.removeprefix("http://"))]


def test_api_explorer_reads_the_api_that_it_serves(run):
    programs = [
        method("get(self, path)", "return json.load(urllib.request.urlopen(self.base_url + path))"),
        method("field_names(self)", "return list(self.records[0])"),
        method("record_with_highest(self, key)", "return max(self.records, key=lambda r: r[key])"),
    ]
    assert run("api_explorer", programs=programs) == [
        "fields: ['name', 'moons']",
        "most moons: {'name': 'Mars', 'moons': 2}",
    ]


def test_dns_resolver_looks_up_localhost_by_default(run, grants):
    programs = [
        method("ipv4_address(self, host)", "return socket.gethostbyname(host)"),
        method("is_loopback_address(self, text)", "return ipaddress.ip_address(text).is_loopback"),
    ]
    assert run("dns_resolver", programs=programs) == ["localhost: 127.0.0.1", "loopback: True"]
    assert grants == [("hosts", "localhost:0")]


def test_assistant_remembers_the_conversation_and_outlives_a_failure(run, server, monkeypatch):
    chat = method(
        "chat(self, message)",
        "self.conversation.append(message)",
        "return ask(' / '.join(self.conversation))",
    )

    def answer(request):
        return Fail(429) if "busy" in request.prompt else f"Heard: {request.prompt}"

    monkeypatch.setattr(sys, "stdin", io.StringIO("hello\n\nbusy\nagain\nquit\nunread\n"))
    first, failure, second = run("assistant", programs=[chat], answer=answer)
    assert (first, second) == ("Heard: hello", "Heard: hello / again")
    assert "limiting the rate" in failure
    assert [request.method for request in server.requests].count("chat") == 1


def test_debate_delegates_to_a_panelist_for_each_viewpoint(run, log_lines):
    programs = [
        method(
            "speeches_by_viewpoint(self, topic, viewpoints)",
            "return {view: Agent.for_(view).argue(topic) for view in viewpoints}",
        ),
        method("argue(self, topic)", "return ask(topic)"),
        method("verdict(self, topic, speeches)", "return ask(f'{topic} {len(speeches)} speeches')"),
    ]

    def answer(request):
        [role] = (role for role in ("economist", "ecologist", "debate") if role in request.system)
        return f"{role} on {request.prompt}"

    assert run("debate", "Tabs?", programs=programs, answer=answer) == [
        "economist: economist on Tabs?",
        "ecologist: ecologist on Tabs?",
        "verdict: debate on Tabs? 2 speeches",
        "model requests: 7",
    ]
    nested = [line["role"] for line in log_lines() if line["depth"] == 1]
    assert nested == ["economist", "ecologist"]


def test_philosophy_debate_shows_each_speaker_what_was_said(run, server):
    respond = method("respond(self, question, said)", "return ask(f'{question} {len(said)}')")

    def answer(request):
        summary = {"agreement": "Little.", "open_questions": ["Why?", "How?"]}
        return json.dumps(summary) if request.schema else request.prompt

    schools = ["Stoic", "Epicurean", "Existentialist"] * 2
    assert run("philosophy_debate", "Luck?", programs=[respond], answer=answer) == [
        *(f"{school}: Luck? {turn}" for turn, school in enumerate(schools)),
        "agreed: Little.",
        "still open: Why?; How?",
    ]
    assert [request.method for request in server.requests].count("respond") == 3


@pytest.mark.parametrize("name", ["file_inspector", "filesystem", "csv_explorer", "http_client"])
def test_an_example_without_its_target_prints_its_usage(run, server, name):
    with pytest.raises(SystemExit, match=f"Usage: python examples/{name}.py"):
        run(name)
    assert server.requests == []


def test_clean_csv_rejects_a_wrong_program_then_runs_frozen(run):
    wrong = method("quantity(self, text)", "return re.search('[0-9]+', text)[0]")
    right = method("quantity(self, text)", "return re.sub('[^0-9]', '', text)")
    lines = run("clean_csv", programs=iter([wrong, right]))
    assert lines[:2] == ["5 rows, 2 model requests", "5 rows, 0 model requests"]
    assert lines[-1] == "total 4279"


def one_story(*argv):
    command = [sys.executable, EXAMPLES / "one_story.py", *argv]
    return subprocess.run(command, capture_output=True, text=True)


def test_one_story_is_one_trace_and_ends_in_a_note_of_its_own(home, tmp_path, monkeypatch):
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "real-notes"))
    ran = one_story("story")
    assert ran.returncode == 0 and "SCRIPTED" in ran.stdout, ran.stderr
    lines = [json.loads(line) for line in Path("story/recurgent.jsonl").read_text().splitlines()]

    def tree(parent):
        children = [line for line in lines if line["parent_call_id"] == parent]
        return [(f"{each['role']}.{each['method']}", tree(each["call_id"])) for each in children]

    planning = [("planner.run-agent", [("planner.check-constraints", [])])]
    steps = [("recall", []), ("delegate", planning), ("write_note", [])]
    assert tree(None) == [
        ("task runner.run-agent", [(f"task runner.{name}", below) for name, below in steps])
    ]
    [trace] = {line["trace_id"] for line in lines}
    assert {line["outcome_status"] for line in lines} == {"ok"}
    results = {line["method"]: line["result"] for line in lines}
    assert "The kiln has 40 places" in results["recall"]["results"][0]["content"]
    assert results["check-constraints"]["solution"] == {"bowls": 10, "mugs": 20}
    shown = ran.stdout.partition(f"$ recurgent log show {trace}\n")[2]
    assert all(line["call_id"][:8] in shown for line in lines)
    assert "10 bowls and 20 mugs" in Path("story/notes/decisions/Friday firing.md").read_text()
    assert not home.exists() and not (tmp_path / "real-notes").exists()


def test_one_story_uses_the_model_that_the_user_has_chosen(server):
    server.script(Say(calls=[("recall", {"query": "kiln"})]), "Ask the shop.")
    ran = one_story()
    assert ran.stdout.startswith("answer: Ask the shop."), ran.stderr
    assert "The kiln has 40 places" in server.requests[-1].prompt


def test_one_story_says_why_it_stops(server):
    server.script(Fail(401))
    for argv, reason in [((), "key"), ((".",), "Name a new folder")]:
        ran = one_story(*argv)
        assert ran.returncode == 1 and reason in ran.stderr and "Traceback" not in ran.stderr


RESEARCH = {
    "answer": method(
        "answer(self, question)",
        "passages = Agent.for_('passage finder', purpose=question).find(question)",
        "return Agent.for_('answer writer').write(question, passages)",
    ),
    "find": method(
        "find(self, question)", "return [[p['document'], p['text']] for p in search(question)]"
    ),
    "write": method("write(self, question, passages)", "return ask(f'{question} {passages[0]}')"),
}


def test_the_research_assistant_reuses_its_specialists_in_a_second_process(server, log_lines):
    def ask(question):
        command = [sys.executable, EXAMPLES / "research_assistant.py", question]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()

    def reply(request):
        if request.method == "find" and "KeyError" not in request.prompt:
            return RESEARCH["find"].replace("'document'", "'id'")
        return RESEARCH.get(request.method, request.prompt)

    server.script(reply)
    answer, *counts = ask("What does the Night Owl tariff cost?")
    assert "night-owl.md" in answer and "21 cents" in answer
    assert counts == ["questions so far: 1", "model requests: 5"]
    assert "class Passage(TypedDict)" in server.requests[1].prompt
    assert "'document': 'night-owl.md'" in server.requests[2].prompt
    del server.requests[:]
    answer, *counts = ask("When is a meter read?")
    assert "meters.md" in answer and "in March" in answer
    assert counts == ["questions so far: 2", "model requests: 1"]
    assert [request.method for request in server.requests] == [None]
    second_run = [(line["method"], line["generation_attempt"]) for line in log_lines()[3:]]
    assert second_run == [("find", 0), ("write", 0), ("answer", 0)]
