"""Hosted models are scripted on loopback. The one local model is real."""

import base64
import contextlib
import io
import json
import sqlite3
from types import SimpleNamespace

import pytest
from PIL import Image

from fake_services import send, serving
from recurgent import tools
from recurgent.search import Among, TextIndex, local
from recurgent.storage.database import MEMORY, Database

INDEX = TextIndex("text", body=1)
TEXTS = ["The puppy chewed my slipper.", "Invoices are due in March.", "Invoices for the kennel."]
KEY = "scripted-key-for-voyage"


def holding(texts=TEXTS):
    database = Database(MEMORY, [INDEX.schema])
    with database.writing() as connection:
        for id, text in enumerate(texts):
            INDEX.put(connection, id, body=text)
    return database


def ids(database, query, **options):
    return [hit.id for hit in INDEX.search(database, query, 10, **options)]


@pytest.fixture
def service(monkeypatch):
    """Scripted: texts about dogs point one way, and the rest another."""
    state = SimpleNamespace(requests=[], keys=[], failures=[], pause=0)

    def respond(handler):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        state.requests.append(body | {"path": handler.path})
        state.keys.append(handler.headers["Authorization"])
        if state.failures:
            return send(handler, *state.failures.pop(), headers={"Retry-After": state.pause})
        data = []
        for index, given in enumerate(body.get("input") or body.get("documents") or body["inputs"]):
            dog = any(word in str(given) for word in ("dog", "puppy", "kennel"))
            vector = [3.0 * dog, 2.0 * (not dog)] + [0.0] * 1022
            data.append({"index": index, "embedding": vector, "relevance_score": float(dog)})
        return send(handler, {"data": data[::-1]})

    with serving(respond) as state.url:
        monkeypatch.setenv("VOYAGE_BASE_URL", state.url)
        monkeypatch.setenv("VOYAGE_API_KEY", KEY)
        monkeypatch.setenv("RECURGENT_EMBEDDINGS", "voyage")
        yield state


@pytest.mark.model
def test_a_local_model_finds_by_meaning(monkeypatch):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "Xenova/all-MiniLM-L6-v2")
    database = holding([*TEXTS[:2], "Sales were flat. " * 150 + "\n\n" + "We baked a loaf. " * 60])
    assert ids(database, "dog ate shoe", mode="text") == []
    assert ids(database, "dog ate shoe") == [0]
    assert ids(database, "making bread") == [2]


def test_a_model_that_cannot_be_loaded_leaves_text_search(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", str(tmp_path))
    monkeypatch.setenv("RECURGENT_RERANKER", str(tmp_path))
    assert ids(holding(), "puppy") == ids(holding(), "puppy", mode="vector") == [0]
    said = capsys.readouterr().err
    assert said.count("by words alone") == said.count("without a reranker") == 1
    assert said.count("it has no onnx/model.onnx") == 2


def test_modes(service):
    database = holding()
    assert ids(database, "dog", mode="text") == [] == service.requests
    assert ids(database, "dog") == [0, 2]
    assert ids(database, "dog invoices")[0] == 2
    assert ids(database, "dog invoices", mode="vector") == [0, 2]
    assert ids(database, "dog", among=Among("SELECT 2")) == [2]
    assert ids(database, "kennel NOT puppy") == [2]
    assert ids(database, "dog", min_similarity=0) == [0, 2, 1]
    assert [each["input_type"] for each in service.requests[:2]] == ["document", "query"]
    assert set(service.keys) == {f"Bearer {KEY}"}


def test_only_what_is_new_is_embedded(service):
    database = holding()
    ids(database, "dog")
    service.requests.clear()
    assert ids(holding(), "dog") == [0, 2]
    with database.writing() as connection:
        INDEX.put(connection, 1, body="A second puppy.")
        INDEX.put(connection, 3, body="")
        INDEX.remove(connection, 0)
    assert service.requests == []
    assert ids(database, "dog") == [1, 2]
    assert [each["input"] for each in service.requests] == [["A second puppy."]]


def test_the_cache_is_bounded(service, monkeypatch, home):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS_CACHE_MB", "1")
    assert ids(holding(["puppy", *(f"note {n}" for n in range(700))]), "dog") == [0]
    with contextlib.closing(sqlite3.connect(home / "embeddings.db")) as cache:
        [[kept]] = cache.execute("SELECT count(*) FROM vectors")
    assert 100 < kept < 512


def test_another_endpoint_never_gets_openais_key(service, monkeypatch):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "openai:nomic-embed-text:v1")
    monkeypatch.setenv("RECURGENT_EMBEDDINGS_URL", f"{service.url}/v1/")
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-host")
    assert ids(holding(), "dog") == [0, 2]
    assert set(service.keys) == {None}
    assert service.requests[0]["model"] == "nomic-embed-text:v1"
    assert service.requests[0]["path"] == "/v1/embeddings"


@pytest.mark.parametrize("failure", [({"detail": KEY}, 401), (b"<html>", 200), ({"data": []}, 200)])
def test_a_failing_service_leaves_text_search(service, failure, capsys):
    service.failures.append(failure)
    assert ids(holding(), "puppy") == [0]
    said = capsys.readouterr().err
    assert "by words alone" in said and KEY not in said


def test_a_busy_service_is_asked_again(service):
    service.failures += [({}, 429), ({}, 503)]
    assert ids(holding(), "dog") == [0, 2]


@pytest.mark.parametrize(
    ("status", "words"), [(429, "10K TPM"), (400, "max allowed tokens per batch"), (413, "")]
)
def test_a_batch_that_is_refused_is_halved_and_its_size_remembered(monkeypatch, status, words):
    sizes = []

    def respond(handler):
        texts = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))["input"]
        sizes.append(len(texts))
        if len(texts) > 30:
            return send(handler, {"detail": words}, status, {"Retry-After": 0})
        vectors = [[float("puppy" in text), float("puppy" not in text)] for text in texts]
        data = [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)]
        return send(handler, {"data": data})

    with serving(respond) as url:
        monkeypatch.setenv("VOYAGE_BASE_URL", f"{url}/{status}")
        monkeypatch.setenv("VOYAGE_API_KEY", KEY)
        monkeypatch.setenv("RECURGENT_EMBEDDINGS", "voyage")
        texts = [f"A {'puppy' if n == 150 else 'memo'} number {n}" for n in range(192)]
        assert ids(holding(texts), "puppy", mode="vector") == [150]
    assert sizes == [96] * (1 + (status == 429)) + [48] + [24] * 8 + [1]


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_waited_for_in_full(service, monkeypatch, capsys, status):
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=(pauses := []).append))
    service.failures, service.pause = [({}, status)], 45
    assert ids(holding(), "dog") == [0, 2]
    assert pauses == [45] and "waits 45 seconds" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "query", "passage"),
    [
        ("nomic-embed-text:latest", "search_query: ", "search_document: "),
        ("intfloat/multilingual-e5-large", "query: ", "passage: "),
        ("BAAI/bge-small-en", "Represent this sentence for searching relevant passages: ", ""),
        ("text-embedding-3-small", "", ""),
    ],
)
def test_a_served_model_gets_its_prefixes(service, monkeypatch, model, query, passage):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", f"openai:{model}")
    monkeypatch.setenv("RECURGENT_EMBEDDINGS_URL", service.url)
    assert ids(holding(TEXTS[:1]), "dog") == [0]
    assert [it["input"] for it in service.requests] == [[passage + TEXTS[0]], [f"{query}dog"]]


@pytest.mark.model
def test_a_local_model_gets_its_prefixes(tmp_path):
    usual = local.load_once(local.Embedder, "Xenova/all-MiniLM-L6-v2")
    (folder := tmp_path / "e5-small-v2").symlink_to(usual._model.model._specific_model_path)
    named_e5 = local.Embedder(str(folder))
    for is_query, prefix in ((True, "query: "), (False, "passage: ")):
        expected = usual.embed([f"{prefix}dog"], is_query)
        assert named_e5.embed(["dog"], is_query) == pytest.approx(expected, abs=1e-5)


def test_reranking(service, monkeypatch):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "off")
    database = holding(["invoices", "invoices for the kennel"])
    assert ids(database, "invoices") == [0, 1]
    monkeypatch.setenv("RECURGENT_RERANKER", "voyage")
    assert ids(database, "invoices") == [1, 0]
    assert [each["path"] for each in service.requests] == ["/rerank"]


def picture(kind):
    Image.new("RGB", (4, 3)).save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp"])
def test_text_and_an_image_make_one_vector(service, tmp_path, kind):
    (tmp_path / "image").write_bytes(data := picture(kind))
    result = tools.call("embed-multimodal", {"text": "bowl", "image_path": str(tmp_path / "image")})
    assert (result["dimension"], result["input_type"]) == (1024, "multimodal")
    assert result["image_info"] == {"width": 4, "height": 3, "format": kind, "size": len(data)}
    url = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    assert service.requests[0]["inputs"][0]["content"][1]["image_base64"] == url
    assert tools.call("embed-multimodal", {"image_base64": url})["input_type"] == "image"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "Give text"),
        ({"image_base64": "!"}, "not Base64"),
        ({"image_base64": "aGVsbG8="}, "not a PNG"),
        ({"image_base64": "A" * 30_000_000}, "20 MB"),
        ({"image_path": "missing.png"}, "not a file"),
        ({"image_path": "a.png", "image_base64": "aGVsbG8="}, "only one"),
    ],
)
def test_bad_images_are_not_sent(service, arguments, complaint):
    with pytest.raises(tools.ToolError, match=complaint):
        tools.call("embed-multimodal", arguments)
    assert service.requests == []


def test_a_server_reads_only_images_that_were_granted(service, tmp_path):
    (tmp_path / "a.png").write_bytes(picture("png"))

    def embed(**settings):
        token = tools.context.current.set(tools.context.Context(settings))
        try:
            return tools.call("embed-multimodal", {"image_path": str(tmp_path / "a.png")})
        finally:
            tools.context.current.reset(token)

    with pytest.raises(tools.ToolError, match="No grant"):
        embed()
    assert embed(read=[tmp_path])["input_type"] == "image"


def test_embedding_images_needs_a_key():
    with pytest.raises(tools.ToolError, match="VOYAGE_API_KEY"):
        tools.call("embed-multimodal", {"text": "bowl"})


def test_all_of_a_long_text_is_searched_by_meaning(service):
    assert ids(holding(["Sales were flat. " * 2000 + "A puppy.", "Invoices."]), "dog") == [0]


def test_a_hosted_model_is_sent_no_secret(service, monkeypatch):
    monkeypatch.setenv("RECURGENT_RERANKER", "voyage")
    lines = "".join(f"\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC{n:032}" for n in range(50))
    key = f"-----BEGIN {'PRIVATE'} KEY-----{lines}\n-----END PRIVATE KEY-----"
    labels = ("password:", "- [password]", "| Password |", "password::")
    named = "".join(f"{label} Tr0ub4dor-x9\n" for label in labels)
    database = holding([f"{key}\nThe puppy's door.\n{named}{key}"])
    assert ids(database, "dog API_KEY=Zq81kfo20sLw") == [0]
    tools.call("embed-multimodal", {"text": "password: Tr0ub4dor-x9"})
    sent = json.dumps(service.requests)
    assert "puppy" in sent and "/rerank" in sent
    assert not any(secret in sent for secret in ("MIIEvQ", "Tr0ub4dor", "Zq81kfo"))
