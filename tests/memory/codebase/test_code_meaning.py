"""Recall of code by meaning: on by default, local, and never waited for."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fake_services import send, serving
from recurgent import tools
from recurgent.memory.codebase import embedding, meaning
from recurgent.search.choices import DEFAULT_MODEL

FILES = {"billing.py": "def refund(order): ...", "shipping.py": "def split(parcel): ..."}
QUESTION = "give a customer their money back"


@pytest.fixture
def hosted(monkeypatch):
    """The texts that a hosted model, named by the environment, has been sent."""
    sent = []

    def respond(handler):
        texts = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))["input"]
        sent.extend(texts)
        near = [float("refund" in text or "money" in text) for text in texts]
        send(handler, {"data": [{"index": n, "embedding": [x, 1 - x]} for n, x in enumerate(near)]})

    with serving(respond) as url:
        monkeypatch.setenv("VOYAGE_BASE_URL", url)
        monkeypatch.setenv("VOYAGE_API_KEY", "key-of-the-test")
        monkeypatch.setenv("RECURGENT_EMBEDDINGS", "voyage")
        yield sent


def finish_background_work():
    while embedding._workers:
        embedding._workers.popitem()[1].wait()


@pytest.mark.model
def test_by_default_a_local_model_embeds_in_the_background(codebase, hosted, monkeypatch):
    codebase.write(FILES)
    assert codebase.paths(QUESTION) == set()
    finish_background_work()
    assert codebase.paths(QUESTION) == {"billing.py"}
    assert hosted == []

    monkeypatch.setenv("RECURGENT_EMBEDDINGS", DEFAULT_MODEL)
    codebase.write({"earth.py": "def lava_flows_from_crater(): ..."})
    assert codebase.paths("volcanic eruptions") == {"earth.py"}
    codebase.write({".recurgent/config.toml": "[index]\nembeddings = false"})
    assert codebase.paths(QUESTION) == set()


def test_a_hosted_model_gets_the_code_that_asks_for_it_without_its_secrets(codebase, hosted):
    codebase.write(FILES | {"a.sh": "PASSWORD=swordfish"})
    codebase.write({".recurgent/config.toml": "[index]\nembeddings = true"})
    assert tools.call("thoth_index")["embedded"] == 3
    assert "billing.py" in codebase.paths("money, password='swordfish'")
    assert len(hosted) == 4
    assert "swordfish" not in str(hosted)


def test_a_partly_embedded_index_ranks_as_words_alone_do(codebase, hosted, monkeypatch):
    monkeypatch.setattr(embedding, "start_worker", lambda root: None)
    codebase.write(FILES | {".recurgent/config.toml": "[index]\nembeddings = true"})
    tools.call("thoth_index")
    codebase.write({"more.py": "".join(f"def money_{n}(): ...\n" for n in range(600))})
    partly = codebase.hits("money")
    codebase.write({".recurgent/config.toml": "[index]\nembeddings = false"})
    assert partly == codebase.hits("money")


def test_a_server_answers_by_words_while_its_model_loads(codebase, hosted, monkeypatch):
    codebase.write(FILES | {".recurgent/config.toml": "[index]\nembeddings = true"})
    tools.call("thoth_index")
    loaded, load = threading.Event(), embedding.model_for
    monkeypatch.setattr(meaning, "_models", {})
    monkeypatch.setattr(embedding, "model_for", lambda choice: loaded.wait(60) and load(choice))
    with ThreadPoolExecutor(1) as server:
        assert server.submit(codebase.paths, "money parcel").result() == {"shipping.py"}
        loaded.set()
        while "billing.py" not in server.submit(codebase.paths, "money parcel").result():
            time.sleep(0.01)


def test_a_model_that_fails_in_the_background_is_named_at_the_next_recall(
    codebase, monkeypatch, tmp_path, capsys
):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", str(tmp_path))
    codebase.write(FILES)
    assert codebase.paths("refund") == {"billing.py"}
    finish_background_work()
    assert codebase.paths("refund") == {"billing.py"}
    assert "cannot be loaded" in capsys.readouterr().err
    assert not embedding._workers
