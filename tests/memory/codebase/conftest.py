import subprocess
from pathlib import Path

import pytest

from portable import require_git, set_user_home
from recurgent import tools


class Codebase:
    """The working folder, as a user edits it and recalls from it."""

    def write(self, files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    def git(self, *arguments):
        require_git()
        author = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        subprocess.run(["git", *author, *arguments], check=True, capture_output=True)

    def hits(self, query, **more):
        hits = tools.call("thoth_recall", {"query": query, "top_k": 64, **more})["chunks"]
        return [hit for hit in hits if hit["source"] != "episode"]

    def paths(self, query):
        return {hit["path"] for hit in self.hits(query)}

    def stored(self):
        return b"".join(p.read_bytes() for p in Path(".recurgent").rglob("*") if p.is_file())


@pytest.fixture
def codebase(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    set_user_home(monkeypatch, tmp_path / "user")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return Codebase()
