"""Plumbing, on a real model. It is too small to be right, so nothing here asks it to be."""

import asyncio
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Literal

import pytest

import recurgent
import recurgent_providers
from recurgent import Agent, ProviderError
from recurgent_providers import Request, embedded, model_files
from recurgent_providers.openai_responses import OpenAIResponses

pytestmark = pytest.mark.model

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "key-of-the-llama-server"
QUESTION = "What is the capital of France? Answer in one word."
# Its grammar leaves the model no way to end early.
ENDLESS = {"type": "array", "items": {"type": "boolean"}, "minItems": 900}


@dataclass
class Verdict:
    colour: Literal["red", "green"]
    sure: bool


def request_for(prompt, **options):
    return Request(model=MODEL, system="Be brief.", prompt=prompt, **options)


@pytest.fixture(scope="module")
def llama_url():
    start = embedded.start_server
    with pytest.MonkeyPatch.context() as patch:
        import xllamacpp

        # The SDKs are sent no temperature, so the server's own default makes runs repeatable.
        params = xllamacpp.CommonParams()
        params.sampling.temp = 0
        patch.setattr(xllamacpp, "CommonParams", lambda: params)
        server = start(model_files.obtain(MODEL), "127.0.0.1", KEY)
    yield server.listening_address


@pytest.mark.parametrize(("provider", "path"), [("openai", "/v1"), ("anthropic", "")])
def test_llama_cpp_answers_both_sdks(llama_url, provider, path):
    agent = Agent("guide", provider=provider, model="smol", base_url=llama_url + path, api_key=KEY)
    assert recurgent.ask(agent, QUESTION).strip()
    usage = recurgent.usage(agent)
    assert usage.input_tokens > 10 and usage.output_tokens > 0 and usage.usd is None


def test_llama_cpp_answers_the_responses_api(llama_url):
    reply = OpenAIResponses(KEY, f"{llama_url}/v1").complete(request_for(QUESTION))
    assert reply.text.strip() and reply.output_tokens > 0 and reply.cut_at is None


def test_llama_cpp_enforces_a_schema_sent_by_chat_completions(llama_url):
    agent = Agent("guide", model="smol", base_url=f"{llama_url}/v1", api_key=KEY, max_attempts=1)
    assert isinstance(recurgent.ask(agent, "Is grass red or green?", Verdict), Verdict)


@pytest.mark.parametrize(("provider", "path"), [("openai", "/v1"), ("anthropic", "")])
def test_llama_cpp_rejects_a_wrong_key(llama_url, provider, path):
    agent = Agent("guide", provider=provider, model="smol", base_url=llama_url + path)
    with pytest.raises(ProviderError, match="rejected the API key"):
        recurgent.ask(agent, QUESTION)


def test_the_embedded_model_writes_a_program_that_is_kept(log_lines):
    calc = Agent("calculator", model=MODEL).remember(memory=5)
    calc.add(3)
    usage = recurgent.usage(calc)
    calc.add(4)
    assert log_lines()[0]["code"].startswith("def add(self,")
    assert recurgent.usage(calc) == usage
    assert usage.input_tokens > 100 and usage.output_tokens > 0 and usage.usd == 0


def test_a_prefill_starts_the_reply_once_and_enough_ends_it():
    request = request_for("Count to fifty.", prefill="1, 2, 3,", enough=lambda text: len(text) > 14)
    reply = recurgent_providers.load("local").complete(request)
    assert reply.text.startswith("1, 2, 3,") and reply.text.count("1, 2") == 1
    assert 0 < reply.output_tokens < 10 and reply.cut_at is None


def test_samples_are_drawn_side_by_side_and_each_ends_by_itself():
    request = request_for("Tell a story.", prefill="Once", sample=1, enough=lambda it: len(it) > 60)
    replies = recurgent_providers.load("local").draw(request, 8)
    assert len(replies) == 8 and len({reply.text for reply in replies}) > 1
    assert all(reply.text.startswith("Once") and len(reply.text) < 90 for reply in replies)


def test_llama_cpp_may_put_layers_on_any_gpu_that_it_has(monkeypatch, tmp_path):
    monkeypatch.setattr("xllamacpp.Server", lambda params: params)
    params = embedded.start_server(tmp_path / "model.gguf", "127.0.0.1", KEY)
    assert params.n_gpu_layers == -1 and params.fit_params


def test_the_embedded_model_is_held_to_a_schema():
    agent = Agent("guide", model=MODEL, max_attempts=1)
    assert isinstance(recurgent.ask(agent, "Is grass red or green?", Verdict), Verdict)


def test_running_out_of_room_names_the_limit(monkeypatch):
    monkeypatch.setattr(embedded, "MAX_TOKENS", 4)
    with pytest.raises(ProviderError, match=r"cut off twice.* 8 output tokens"):
        recurgent.ask(Agent("guide", model=MODEL), "Go on.", ENDLESS)


def test_a_prompt_beyond_the_window_is_an_error_and_the_next_request_works():
    agent = Agent("guide", model=MODEL)
    with pytest.raises(ProviderError, match=r"does not fit.*8,192 tokens"):
        recurgent.ask(agent, "word " * 10_000)
    assert recurgent.ask(agent, "Is grass green?", bool) in (True, False)


def test_the_embedded_model_keeps_request_timeout():
    with pytest.raises(ProviderError, match=r"within 0\.2 seconds"):
        recurgent.ask(Agent("guide", model=MODEL, request_timeout=0.2), "Go on.", ENDLESS)


def test_cancelling_a_call_stops_the_model_and_frees_it():
    class Guide(Agent):
        @recurgent.judge
        def ramble(self) -> str:
            """Go on."""

    agent, provider = Guide(model=MODEL), recurgent_providers.load("local")
    provider.complete(request_for("Hello.", enough=bool))
    samples, body, new_sample = [], embedded._body, embedded._Sample

    async def cancel_midway():
        task = asyncio.ensure_future(recurgent.aio(agent).ramble())
        while not any(sample.input_tokens for sample in samples) and not task.done():
            await asyncio.sleep(0.01)
        task.cancel()
        await task

    def watched(text):
        samples.append(new_sample(text))
        return samples[-1]

    def endless(request, limit):
        return body(request, limit) | {"ignore_eos": True}

    with pytest.MonkeyPatch.context() as patch, pytest.raises(asyncio.CancelledError):
        patch.setattr(embedded, "_body", endless)
        patch.setattr(embedded, "_Sample", watched)
        asyncio.run(cancel_midway())
    assert provider.complete(request_for("Hello.", enough=bool)).text
    deadline = time.monotonic() + 5
    while not recurgent.usage(agent).input_tokens and time.monotonic() < deadline:
        time.sleep(0.01)
    assert recurgent.usage(agent).input_tokens > 0
    assert recurgent.usage(agent).output_tokens < embedded.MAX_TOKENS / 2


def test_a_file_that_is_no_model_is_named(tmp_path):
    (file := tmp_path / "broken.gguf").write_bytes(b"not a model")
    with pytest.raises(ProviderError, match=r"cannot load .*broken\.gguf"):
        recurgent.ask(Agent("guide", model=f"local:{file}"), QUESTION)


LEAVE_MIDWAY = f"""
import contextlib, threading
from recurgent_providers import ProviderError, Request, load

started = threading.Event()
request = Request(
    model={MODEL!r}, system="", prompt="Go on.", schema={ENDLESS!r},
    enough=lambda text: bool(text and started.set()),
)

def generate():
    with contextlib.suppress(ProviderError):
        load("local").complete(request)

threading.Thread(target=generate, daemon=True).start()
print(started.wait(60))
"""


@pytest.mark.parametrize("depth", ["", "too-long-for-a-socket-" * 5], ids=["socket", "loopback"])
def test_leaving_in_mid_reply_is_silent_and_leaves_no_files(tmp_path_factory, depth):
    (scratch := tmp_path_factory.mktemp("t") / depth).mkdir(exist_ok=True)
    model_files.obtain(MODEL)
    environment = os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run(
        [sys.executable, "-c", LEAVE_MIDWAY], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")
    assert list(scratch.iterdir()) == []


AT_EXIT = """
import atexit, sys
import recurgent
agent = recurgent.Agent("greeter", model=sys.argv[1])
atexit.register(lambda: print(recurgent.ask(agent, "Is fire hot?", bool) in (True, False)))
if sys.argv[2:]:
    recurgent.ask(agent, "Is ice cold?", bool)
"""


@pytest.mark.parametrize("earlier", [[], ["asked before"]])
def test_an_exit_handler_can_use_the_model_and_leaves_no_files(tmp_path_factory, earlier):
    folder = tmp_path_factory.mktemp("t")
    command = [sys.executable, "-c", AT_EXIT, MODEL, *earlier]
    done = subprocess.run(
        command, env=os.environ | {"TMPDIR": str(folder)}, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, [*folder.iterdir()]) == (0, "True\n", []), done.stderr


AFTER_FORK = """
import os, sys
import recurgent
agent = recurgent.Agent("greeter", model=sys.argv[1])
recurgent.ask(agent, "Is ice cold?", bool)
if pid := os.fork():
    os.waitpid(pid, 0)
print(recurgent.ask(agent, "Is fire hot?", bool) in (True, False), flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_forked_child_loads_a_model_of_its_own_and_can_end():
    command = [sys.executable, "-c", AFTER_FORK, MODEL]
    assert subprocess.check_output(command, text=True, timeout=120).split() == ["True", "True"]


class Greeter(Agent):
    @recurgent.judge
    def greet(self, name: str) -> str:
        """Greet them in one short sentence."""


@pytest.mark.parametrize(
    ("provider", "path"), [("local", ""), ("openai", "/v1"), ("anthropic", "")]
)
def test_llama_cpp_streams_what_the_call_returns(llama_url, log_lines, provider, path):
    served = {"model": "served", "base_url": llama_url + path, "api_key": KEY}
    agent = Greeter(provider=provider, **({"model": MODEL} if provider == "local" else served))
    pieces = [*recurgent.stream(agent.greet, "Ada")]
    assert len(pieces) > 1 and "".join(pieces).startswith(log_lines()[0]["result"][:40])
    assert recurgent.usage(agent).output_tokens > 1
