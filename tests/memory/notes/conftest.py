import pytest


@pytest.fixture
def save(home, monkeypatch):
    """`save(path, text or bytes)` puts a file in the default project, as an editor would."""
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "off")

    def save(path, content):
        file = home / "notes" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return save
