"""Finds the GGUF file behind `local` or `local:<name>`, downloading and converting it once."""

from __future__ import annotations

import functools
import hashlib
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub as hub
import tenacity
from filelock import FileLock
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from tqdm import tqdm

from . import gguf_conversion
from .base import ProviderError

#: `local` is the first of these that is on this machine, or else the first that the hub serves.
CHOICES = (
    "HuggingFaceTB/SmolLM3-3B",
    "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF/qwen2.5-coder-1.5b-instruct-q8_0.gguf",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
)

_NOT_SERVED = (401, 403, 404)
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$")


class _NotServed(ProviderError):
    """The hub lacks the model, or does not give it to this user."""


def folder() -> Path:
    return Path(hub.constants.HF_ASSETS_CACHE) / "recurgent"


def present(model: str) -> Path | None:
    """The model's file if it is on this machine. For `local`, that is the choice made earlier."""
    name = _name(model)
    if name and (own := Path(name).expanduser()).is_file():
        return own
    for whole in map(_file_for, [name] if name else CHOICES):
        for file in (whole, *whole.with_suffix(".shards").glob("*-00001-of-*.gguf")):
            if file.is_file():
                return file
    return None


def obtain(model: str) -> Path:
    if file := present(model):
        return file
    try:
        folder().mkdir(parents=True, exist_ok=True)
        with FileLock(folder() / ".lock"):
            return present(model) or _fetch_first(_name(model))
    except (OSError, httpx2.HTTPError) as error:
        raise ProviderError(
            f"The model could not be fetched: {error}. Run again to go on where it stopped, "
            'or name a file with model="local:/path/to/model.gguf".',
            retriable=True,
        ) from error


def _name(model: str) -> str:
    return "" if model == "local" else model.removeprefix("local:")


def _file_for(name: str) -> Path:
    return folder() / f"{name.removesuffix('.gguf').replace('/', '--')}.gguf"


def _fetch_first(name: str) -> Path:
    *better, last = [name] if name else CHOICES
    for choice in better:
        try:
            return _fetch(choice)
        except _NotServed:
            _say(f"the hub does not serve {choice}; trying another model")
    return _fetch(last)


def _fetch(name: str) -> Path:
    target, parts = _file_for(name), name.split("/", 2)
    if len(parts) < 2 or name[0] in "/.~" or (len(parts) == 2 and name.endswith(".gguf")):
        raise ProviderError(f"{name} is neither a file nor a hub name such as {CHOICES[0]}.")
    repository = "/".join(parts[:2])
    if len(parts) == 3 or repository.lower().endswith("gguf"):
        file = parts[2] if len(parts) == 3 else _best_file(repository)
        if _SHARD.search(file):
            return _fetch_shards(repository, file, target.with_suffix(".shards"))
        _download(repository, file, target)
    else:
        checkpoint = target.with_suffix(".checkpoint")
        _download(repository, "config.json", checkpoint / "config.json")
        for file in gguf_conversion.needed_files(checkpoint):
            _download(repository, file, checkpoint / file)
        _say(f"converting {repository}, once")
        gguf_conversion.convert(checkpoint, target)
        shutil.rmtree(checkpoint)
    return target


def _fetch_shards(repository: str, any_shard: str, folder: Path) -> Path:
    """llama.cpp finds the others by the first one's name. That comes last, as a sign of all."""
    start, _, count, _ = _SHARD.split(any_shard)
    for number in range(max(int(count), 1), 0, -1):
        file = f"{start}-{number:05}-of-{count}.gguf"
        _download(repository, file, target := folder / file.rpartition("/")[2])
    return target


@contextmanager
def _looking_up(name: str) -> Iterator[None]:
    try:
        yield
    except (HfHubHTTPError, HFValidationError) as error:
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else 404
        if status not in _NOT_SERVED:
            raise
        gated = " If it is gated or private, accept its terms on the hub and set HF_TOKEN."
        message = f"The hub does not serve {name}. Check the name.{gated * (status != 404)}"
        raise _NotServed(message) from error


def _best_file(repository: str) -> str:
    with _looking_up(repository):
        files = [*filter(_is_a_model, hub.list_repo_files(repository))]
    best = [file for file in files if "q8_0" in file.lower()] or files
    if len(best) != 1:
        raise ProviderError(f"Name one file, as in local:{repository}/<file>. It holds {files}.")
    return best[0]


def _is_a_model(file: str) -> bool:
    """A projector only lets a model see images, and a model in shards goes by its first."""
    is_later_shard = (shard := _SHARD.search(file)) and int(shard[1]) > 1
    return file.endswith(".gguf") and "mmproj" not in file.lower() and not is_later_shard


def _download(repository: str, file: str, target: Path) -> None:
    """`hf_hub_download` would start from nothing in each run, and checks no digest."""
    if target.exists():
        return
    with _looking_up(f"{repository}/{file}"):
        url = hub.hf_hub_url(repository, file)
        remote = hub.get_hf_file_metadata(url, timeout=30)
    size, digest = remote.size or 0, re.sub(r"\W", "", remote.etag or "")
    target.parent.mkdir(exist_ok=True)
    if size > 10**7:
        _say(f"downloading {repository} ({size / 1e9:.2f} GB) to {folder()}")
    partial = target.with_name(f"{target.name}.{digest[:16]}.partial")
    _append(url, partial, size)
    if not _is_whole(partial, size, digest):
        partial.unlink()
        raise OSError(f"{file} arrived damaged")
    os.replace(partial, target)


def _is_whole(file: Path, size: int, digest: str) -> bool:
    if size and file.stat().st_size != size:
        return False
    # The hub names large files by their SHA-256.
    with file.open("rb") as content:
        return len(digest) != 64 or hashlib.file_digest(content, "sha256").hexdigest() == digest


# `http_get` resumes by itself, unless a response that states no length ends early.
@tenacity.retry(
    retry=tenacity.retry_if_exception_message(match="(?s)Consistency check failed.*"),
    stop=tenacity.stop_after_attempt(4),
    reraise=True,
)
def _append(url: str, partial: Path, size: int) -> None:
    # A range counts the bytes as they are sent.
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    bar: Any = functools.partial(tqdm, delay=1, mininterval=0.1 if os.isatty(2) else 5)
    with partial.open("ab") as output:
        if not size or output.tell() < size:
            have, whole = output.tell(), size or None
            http_get(
                url, output, resume_size=have, expected_size=whole, headers=headers, tqdm_class=bar
            )


def _say(message: str) -> None:
    """As `recurgent.notices.notice` does, which this package may not import."""
    if (logger := logging.getLogger("recurgent")).hasHandlers():
        logger.warning(message)
    else:
        with suppress(OSError, ValueError, AttributeError):  # Standard error may be closed.
            sys.stderr.write(f"recurgent: {message}\n")
