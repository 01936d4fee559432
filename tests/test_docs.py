"""The manual's links lead somewhere, and its examples print what it says, on scripted replies.

A Python example states a printed line in a comment at the end of the `print`, and several lines in
comments right below it. A `console` example states its output below each `$ recurgent` command,
with `...` for a part that it leaves out. The log's times and ids may differ.
"""

import ast
import contextlib
import io
import re
import shlex
import subprocess
import sys
import tokenize
from collections import Counter
from pathlib import Path

import pytest

import amounts
from fake_services import FakeModels

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL, *ROOT.glob("examples/*.md")]
#: tests/repository/test_recipes.py runs these pages, which need a shell and git.
IN_A_SHELL = {ROOT / "docs/tutorial.md", ROOT / "docs/recipes/team.md"}
WITH_FRAMES = {"clean-data"}
EXAMPLE = re.compile(r"```(python|console)\n(.*?)```", re.DOTALL)
VARYING = re.compile(r"\.\.\.|^[-\d]{10} [:\d]{8}  [0-9a-f]{8}| +[\d.]+ m?s\b", re.MULTILINE)
FENCED = re.compile(r"```.*?```", re.DOTALL)
REPLIES = {
    "add": "def add(self, x):\n    self.memory += x\n    return self.memory",
    "sqrt": "def sqrt(self, x):\n    return math.sqrt(x)",
    "slug": "def slug(self, title):\n    return '-'.join(title.lower().split())",
    "count_words": "def count_words(self, text): return len(text.split())",
    "price": "def price(self, text): return Decimal(text.strip('$').replace(',', ''))",
    "region": "def region(self, text): return text.strip().title()",
    "dollars": "def dollars(self, text): return float(re.sub('[^0-9.-]', '', text))",
    "totals": "def totals(self, sales): return sales.groupby('region')['amount'].sum()",
    "chart": "def chart(self, totals, path):\n    totals.plot.bar()\n    plt.savefig(path)",
    "workbook": "def workbook(self, sales, path): sales.to_excel(path, index=False)",
    "count_lines": "def count_lines(self, path): return len(Path(path).read_text().splitlines())",
    "bill": "def bill(self, items): return sum(map(price, items))",
    None: "300 cents.",
    "reply": "Hello! How can I help?",
    "mood": '{"value": "happy"}',
    "keep": "def keep(self, title, text): return write_note(title, text)['permalink']",
    "look_up": "def look_up(self, query): return search_notes(query)['results'][0]['content']",
    "mean": "def mean(self, numbers): return sum(numbers) / len(numbers) if numbers else None",
    "searches": '{"value": ["kiln"]}',
    "quote": '{"sentences": ["The kiln fires on Fridays."]}',
    "compose": '{"answer": "On Fridays.", "evidence": ["The kiln fires on Fridays."]}',
    "facts": '{"value": ["Wet pots crack."]}',
    **dict.fromkeys(("lessons", "procedures"), '{"value": []}'),
}


def reply_to(request):
    if request.method == "topic":
        return '{"value": "billing"}' if "Refund" in request.prompt else '{"value": "shipping"}'
    return amounts.version_for(request) if request.method == "amount" else REPLIES[request.method]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def anchors_of(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text("utf-8")), re.MULTILINE)
    slugs = Counter(
        re.sub(r"\]\(.*?\)|[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
    )
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def links_of(page):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", page.read_text("utf-8")))
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose)


def broken_links(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    return [link for link in links_of(page) if not leads_somewhere(link)]


def stated_lines(code):
    """The lines that an example's comments say that it prints."""
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    comments = {token.start[0]: token for token in tokens if token.type == tokenize.COMMENT}
    below = {row for row, token in comments.items() if token.line.lstrip().startswith("#")}
    calls = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call))
    rows = []
    for row in sorted(call.end_lineno for call in calls if ast.unparse(call.func) == "print"):
        if row in comments:
            rows.append(row)
        else:
            assert row + 1 in below, f"The print in line {row} has no stated output:\n{code}"
            while (row := row + 1) in below:
                rows.append(row)
    return [comments[row].string[2:] for row in rows]


def check_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    assert printed.getvalue().splitlines() == stated_lines(code), code


def check_console(session):
    before, *commands = re.split(r"^\$ recurgent ", session, flags=re.MULTILINE)
    assert not before, "A console example holds only `$ recurgent` commands and their output."
    for command in commands:
        arguments, *stated = command.splitlines()
        argv = [sys.executable, "-m", "recurgent", *shlex.split(arguments)]
        ran = subprocess.run(argv, capture_output=True, encoding="utf-8")
        assert ran.returncode == 0, ran.stderr
        # A page writes the reader's working folder as /project.
        printed = ran.stdout.replace(str(Path.cwd()), "/project")
        printed = re.sub(r"/project\S*", lambda path: path[0].replace("\\", "/"), printed)
        pattern = ".*".join(map(re.escape, re.split(VARYING, "\n".join(stated))))
        assert re.fullmatch(pattern, printed.rstrip()), f"{arguments}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    assert broken_links(page) == []


def test_a_link_to_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    sound = "[a](#the-kiln) [b](page.md#the-kiln-1)"
    broken = "[c](gone.md) [d](page.md#glaze) [e](#the-kiln-2)"
    page.write_text(f"# The `kiln`\n## The kiln\n```\n# Glaze\n```\n{sound} {broken}")
    assert broken_links(page) == ["gone.md", "page.md#glaze", "#the-kiln-2"]


def with_examples():
    for page in PAGES:
        if EXAMPLE.search(page.read_text("utf-8")) and page not in IN_A_SHELL:
            marks = [pytest.mark.kernel("compiled packages")] if page.stem in WITH_FRAMES else []
            yield pytest.param(page, marks=marks, id=name_of(page))


@pytest.mark.parametrize("page", [*with_examples()])
def test_examples_print_what_the_page_states(page, monkeypatch):
    """A page's examples run in order, and a later one may use the names of an earlier one."""
    names = {"__name__": "example"}
    for outside in ("CLAUDE_PROJECT_DIR", "THOTH_ROOT"):
        monkeypatch.delenv(outside, raising=False)
    with FakeModels() as server:
        server.script(reply_to)
        monkeypatch.setenv("RECURGENT_BASE_URL", server.url)
        monkeypatch.setenv("RECURGENT_MODEL", "scripted")
        for language, example in EXAMPLE.findall(page.read_text("utf-8")):
            if language == "python":
                check_python(example, names)
            else:
                check_console(example)


def test_output_is_stated_beside_or_below_a_print():
    check_python("x = 8  # a remark\nprint(x)  # 8\n# a remark\nprint('#')  # #\n", {})
    check_python("for x in (1, '', ' 2'):\n    print(x)\n# 1\n#\n#  2\n\n# a remark\n", {})


@pytest.mark.parametrize(
    "code",
    [
        "print(5 + 3)  # 9",
        "print(8.0)  # 8",
        "print(8)",
        "print(1)  # 2\nprint(2)  # 1",
        "for x in (1, 2):\n    print(x)  # 1",
        "for x in ():\n    print(x)  # 1",
        "for x in ():\n    print(x)",
        "import pprint\npprint.pprint(8)",
    ],
)
def test_a_wrong_missing_or_unprinted_value_fails(code):
    with pytest.raises(AssertionError):
        check_python(code, {})


def test_a_wrong_line_of_a_command_fails():
    with pytest.raises(AssertionError, match="programs list"):
        check_console("$ recurgent programs list\ncalculator add\n")


def test_the_readme_lists_every_page():
    """The pages of tools, and the decisions, are listed by indexes of their own."""
    indexes = [ROOT / "README.md", *ROOT.glob("docs/**/README.md")]
    listed = {(page.parent / link).resolve() for page in indexes for link in links_of(page)}
    assert [name_of(page) for page in MANUAL if page not in listed] == []
