"""The manual's links lead somewhere, and all its Python examples run, on scripted replies."""

import re
from pathlib import Path

import pytest

from fake_services import FakeModels

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
REPLIES = {
    "add": "def add(self, x):\n    self.memory += x\n    return self.memory",
    "sqrt": "def sqrt(self, x): return math.sqrt(x)",
    "slug": "def slug(self, title): return '-'.join(title.lower().split())",
    "count_words": "def count_words(self, text): return len(text.split())",
    "mood": '{"value": "happy"}',
    "keep": "def keep(self, title, text): return write_note(title, text)['permalink']",
    "look_up": "def look_up(self, query): return search_notes(query)['results'][0]['content']",
    "mean": "def mean(self, numbers): return sum(numbers) / len(numbers) if numbers else None",
    "searches": '{"value": ["kiln"]}',
    "quote": '{"sentences": ["The kiln fires on Fridays."]}',
    "compose": '{"answer": "On Fridays.", "evidence": ["The kiln fires on Fridays."]}',
    **dict.fromkeys(("facts", "lessons", "procedures"), '{"value": []}'),
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, monkeypatch):
    """A page's examples run in order, and a later one may use the names of an earlier one."""
    names = {"__name__": "example"}
    with FakeModels() as server:
        server.script(lambda request: REPLIES[request.method])
        monkeypatch.setenv("RECURGENT_BASE_URL", server.url)
        monkeypatch.setenv("RECURGENT_MODEL", "scripted")
        for example in EXAMPLE.findall(page.read_text()):
            exec(example, names)
    assert names.keys() > {"__name__", "__builtins__"}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
