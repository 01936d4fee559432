"""The hub's client reads its address at import, so each look-up is a process of its own."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest

from fake_services import send, serving
from recurgent_providers.model_files import CHOICES

DEFAULT, QWEN, SMALLEST = CHOICES
OBTAIN = """
import json, sys
import huggingface_hub
from recurgent_providers import ProviderError, model_files

huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE = 1000
for model in sys.argv[1:]:
    try:
        print(json.dumps({"file": str(model_files.obtain(model))}))
    except ProviderError as error:
        print(json.dumps({"error": str(error), "retriable": error.retriable}))
"""
CONTENT = bytes(range(256)) * 40
QUERY = np.arange(8, dtype=np.float32).repeat(32).reshape(8, 32)


class Hub:
    """Like the real one, it answers for a file with a redirect to where the content is."""

    def __init__(self, home):
        self.home, self.files, self.requests, self.ranges = home, {}, [], []
        self.missing_status, self.heeds_range, self.states_length = 404, True, True
        self.cuts, self.damaged = [], False

    def respond(self, handler):
        path = handler.path.partition("?")[0].lstrip("/")
        self.requests.append(path)
        name = path.replace("/resolve/main/", "/").removeprefix("content/")
        repository = path.removeprefix("api/models/").removesuffix("/tree/main") + "/"
        listed = [file.removeprefix(repository) for file in self.files if repository in file]
        if path.startswith("api/") and listed:
            send(handler, [{"type": "file", "path": f, "size": 1, "oid": "0"} for f in listed])
        elif name not in self.files:
            send(handler, {"error": "not here"}, self.missing_status)
        elif path.startswith("content/"):
            self.send_content(handler, self.files[name])
        else:
            content = self.files[name]
            facts = {
                "X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"',
                "X-Linked-Size": len(content),
                "Location": f"/content/{name}",
            }
            if handler.command == "HEAD":
                send(handler, b"", 200, facts)
            else:
                send(handler, b"", 302, facts)

    def send_content(self, handler, content):
        self.ranges.append(asked := handler.headers["Range"])
        start = int(asked[6:-1]) if asked and self.heeds_range else 0
        rest = (content[::-1] if self.damaged else content)[start:]
        length = {"Content-Length": len(rest) if self.states_length else None}
        send(
            handler, rest[: self.cuts.pop(0) if self.cuts else None], 206 if start else 200, length
        )

    def obtain(self, *models):
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING"))}
        environment = kept | {"HF_HOME": str(self.home), "HF_ENDPOINT": self.url}
        command = [sys.executable, "-c", OBTAIN, *models]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.said = done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def kept(self):
        folder = self.home / "assets" / "recurgent"
        files = (file for file in folder.rglob("[!.]*") if file.is_file())
        return {str(file): file.read_bytes() for file in files}


@pytest.fixture
def hub(tmp_path):
    hub = Hub(tmp_path / "hf")
    with serving(hub.respond) as hub.url:
        yield hub


def tiny_checkpoint():
    weights = (QUERY.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    entry = {"dtype": "BF16", "shape": [8, 32], "data_offsets": [0, len(weights)]}
    header = json.dumps({"model.layers.0.self_attn.q_proj.weight": entry}).encode()
    sizes = ("max_position_embeddings", "hidden_size", "intermediate_size")
    counts = ("num_hidden_layers", "num_attention_heads", "num_key_value_heads")
    config = {"model_type": "llama", "vocab_size": 49152, "rms_norm_eps": 1e-5, "rope_theta": 1e4}
    config |= dict.fromkeys(sizes, 32) | dict.fromkeys(counts, 2)
    documents = {
        "config.json": config | {"bos_token_id": 0, "eos_token_id": 0},
        "tokenizer.json": {"model": {"vocab": {"a": 0}, "merges": ["a a"]}, "added_tokens": []},
        "tokenizer_config.json": {"chat_template": "{{ messages }}"},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"model.safetensors": len(header).to_bytes(8, "little") + header + weights}


def test_the_first_model_that_is_served_is_taken_and_its_size_announced(hub):
    hub.files[QWEN] = content = bytes(20_000_000)
    [found] = hub.obtain("local")
    assert hub.kept() == {found["file"]: content}
    assert "downloading Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF (0.02 GB)" in hub.said
    assert not any(SMALLEST in path for path in hub.requests)


def test_the_last_choice_is_converted_once_and_then_needs_no_network(hub):
    hub.missing_status = 403
    hub.files = {f"{SMALLEST}/{name}": content for name, content in tiny_checkpoint().items()}
    [found] = hub.obtain("local")
    assert f"does not serve {DEFAULT}" in hub.said
    assert [*hub.kept()] == [found["file"]]
    [tensor] = gguf.GGUFReader(found["file"]).tensors
    assert tensor.name == "blk.0.attn_q.weight"
    rows = gguf.dequantize(tensor.data, tensor.tensor_type)[:, 0]
    assert rows.round().tolist() == [0, 2, 1, 3, 4, 6, 5, 7]

    hub.files[QWEN] = CONTENT
    hub.requests.clear()
    assert hub.obtain("local") == [found]
    assert (hub.requests, hub.said) == ([], "")


def test_the_default_is_smollm3_converted_from_its_two_shards(hub):
    files = tiny_checkpoint()
    config = json.loads(files["config.json"]) | {"model_type": "smollm3", "vocab_size": 128256}
    added = [{"id": 1, "content": "<think>", "special": False}]
    added += [{"id": 2, "content": "<end>", "special": True}]
    tokenizer = json.loads(files["tokenizer.json"]) | {"added_tokens": added}
    weights = files["model.safetensors"]
    files = {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "chat_template.jinja": b"{% generation %}{{ messages }}{% endgeneration %}",
        "model-00001-of-00002.safetensors": weights,
        "model-00002-of-00002.safetensors": weights.replace(b"layers.0", b"layers.1"),
    }
    hub.files = {f"{DEFAULT}/{name}": content for name, content in files.items()} | {QWEN: CONTENT}
    [found] = hub.obtain("local")
    assert [*hub.kept()] == [found["file"]]
    reader = gguf.GGUFReader(found["file"])
    assert [it.name for it in reader.tensors] == ["blk.0.attn_q.weight", "blk.1.attn_q.weight"]
    said = {name: field.contents() for name, field in reader.fields.items()}
    assert (said["general.architecture"], said["tokenizer.ggml.pre"]) == ("smollm3", "smaug-bpe")
    assert said["tokenizer.ggml.tokens"] == ["a", "<think>", "<end>"]
    assert said["tokenizer.ggml.token_type"] == [1, 4, 3]
    assert said["tokenizer.chat_template"] == "{{ messages }}"


def test_a_hub_that_is_down_does_not_decide_the_choice(hub):
    hub.missing_status = 503
    [failed] = hub.obtain("local")
    assert failed["retriable"]
    assert not any(SMALLEST in path for path in hub.requests)


@pytest.mark.parametrize("states_length", [True, False])
def test_an_interrupted_download_goes_on_where_it_stopped(hub, states_length):
    hub.files[QWEN], hub.cuts, hub.states_length = CONTENT, [1000] * 5, states_length
    first, found = hub.obtain("local", "local")
    assert first == found if states_length else "Run again" in first["error"]
    assert hub.ranges == [None, *(f"bytes={n}000-" for n in range(1, 6))]
    assert hub.kept() == {found["file"]: CONTENT}


def test_a_hub_that_ignores_ranges_is_read_from_the_start(hub):
    hub.files[QWEN], hub.cuts, hub.heeds_range = CONTENT, [1000], False
    [found] = hub.obtain("local")
    assert hub.kept() == {found["file"]: CONTENT}


def test_a_damaged_download_is_thrown_away(hub):
    hub.files[QWEN], hub.damaged = CONTENT, True
    [failed] = hub.obtain("local")
    assert "arrived damaged" in failed["error"]
    assert hub.kept() == {}


def test_a_name_may_be_a_file_a_hub_file_or_a_repository(hub, tmp_path):
    (own := tmp_path / "own.gguf").write_bytes(CONTENT)
    hub.files = {"org/m-GGUF/m-q4_0.gguf": b"four", "org/m-GGUF/m-Q8_0.gguf": b"eight"}
    local, named, best = hub.obtain(
        f"local:{own}", "local:org/m-GGUF/m-q4_0.gguf", "local:org/m-GGUF"
    )
    assert local == {"file": str(own)}
    assert hub.kept() == {named["file"]: b"four", best["file"]: b"eight"}


def test_a_projector_is_passed_over_and_every_shard_keeps_its_name(hub):
    shards = {f"Q8_0/m-Q8_0-0000{n}-of-00003.gguf": b"%d" % n for n in (1, 2, 3)}
    others = {"mmproj-m-Q8_0.gguf": b"eyes", "m-Q4_0.gguf": b"four"}
    hub.files = {f"org/m-GGUF/{name}": content for name, content in (shards | others).items()}
    for name in ("local:org/m-GGUF", f"local:org/m-GGUF/{[*shards][1]}"):
        [found] = hub.obtain(name)
        first = Path(found["file"])
        assert first.name == "m-Q8_0-00001-of-00003.gguf"
        beside = {f"Q8_0/{file.name}": file.read_bytes() for file in first.parent.iterdir()}
        assert beside == shards
        hub.requests.clear()
        assert (hub.obtain(name), hub.requests) == ([found], [])


def test_a_missing_shard_is_fetched_by_the_next_run(hub):
    hub.files = {"org/m-GGUF/m-00001-of-00002.gguf": b"1"}
    assert "does not serve" in hub.obtain("local:org/m-GGUF")[0]["error"]
    hub.files["org/m-GGUF/m-00002-of-00002.gguf"] = b"2"
    hub.obtain("local:org/m-GGUF")
    assert sorted(hub.kept().values()) == [b"1", b"2"]


def test_a_gated_repository_mentions_the_token(hub):
    hub.missing_status = 401
    for failure in hub.obtain("local:org/gated-GGUF", "local:org/gated-GGUF/m.gguf"):
        assert "HF_TOKEN" in failure["error"]


def test_a_name_that_cannot_work_says_why_and_is_not_retriable(hub):
    hub.files = {
        "org/other/config.json": b'{"model_type": "bert"}',
        "org/two-GGUF/a.gguf": b"a",
        "org/two-GGUF/b.gguf": b"b",
    }
    reasons = {
        "org/absent": "does not serve",
        "org/absent-GGUF": "does not serve",
        "org/no spaces": "does not serve",
        "absent.gguf": "neither a file nor a hub name",
        "./models/absent.gguf": "neither a file nor a hub name",
        "org/other": "Only SmolLM2 and SmolLM3 checkpoints",
        "org/two-GGUF": "Name one file",
    }
    failures = hub.obtain(*(f"local:{name}" for name in reasons))
    for reason, failure in zip(reasons.values(), failures, strict=True):
        assert reason in failure["error"]
        assert not failure["retriable"]
    assert not any("safetensors" in path for path in hub.requests)
