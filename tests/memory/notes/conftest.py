import pytest
from typer.testing import CliRunner

from recurgent.cli.app import app
from recurgent.memory import notes


@pytest.fixture
def vault(home, monkeypatch):
    """The folder of the default project."""
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "off")
    return home / "notes"


@pytest.fixture
def save(vault):
    """`save(path, text or bytes)` puts a file in the default project, as an editor would."""

    def save(path, content):
        file = vault / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return save


@pytest.fixture
def files(vault):
    """`files()` gives the bytes of every file in the project, hidden ones too, by path."""
    return lambda: {
        file.relative_to(vault).as_posix(): file.read_bytes()
        for file in vault.rglob("*")
        if file.is_file()
    }


@pytest.fixture
def command():
    """`command("status")` runs `recurgent notes status`, and gives what it printed."""

    def command(*args, status=0):
        done = CliRunner().invoke(app, ["notes", *args], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    return command


@pytest.fixture
def links_of():
    """`links_of(path)` gives the type of each relation in a note, and where it leads."""

    def links_of(path):
        [found] = notes.build_context(path, max_related=1000).results
        return [
            (each.relation_type, each.to_permalink or each.to_entity)
            for each in found.related_results
            if each.type == "relation" and each.file_path == found.primary_result.file_path
        ]

    return links_of
