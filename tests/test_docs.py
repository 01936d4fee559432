"""The manual's links lead somewhere, and the core pages' examples run, on scripted replies."""

import re
from pathlib import Path

import pytest

from fake_services import FakeModels

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")]
RUN = ["README", "docs/agents", "docs/typed-agents", "docs/store", "docs/many-calls"]
REPLIES = {
    "add": "def add(self, x):\n    self.memory += x\n    return self.memory",
    "sqrt": "def sqrt(self, x): return math.sqrt(x)",
    "slug": "def slug(self, title): return '-'.join(title.lower().split())",
    "count_words": "def count_words(self, text): return len(text.split())",
    "mood": '{"value": "happy"}',
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", RUN)
def test_examples_run(page, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"{page}.md").read_text(), re.DOTALL)
    with FakeModels() as server:
        server.script(lambda request: REPLIES[request.method])
        monkeypatch.setenv("RECURGENT_BASE_URL", server.url)
        monkeypatch.setenv("RECURGENT_MODEL", "scripted")
        for block in blocks:
            exec(block, {"__name__": "example"})
    assert server.requests


def test_the_reasoning_examples_need_no_model(no_model):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reasoning.md").read_text(), re.DOTALL)
    for block in blocks:
        exec(block, {})
    assert blocks
