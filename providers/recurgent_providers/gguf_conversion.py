"""Turns a SmolLM2 or SmolLM3 checkpoint into the GGUF file that llama.cpp reads, without torch."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from .base import ProviderError

# Q4_0 halves the file again, but loses most of the harder methods.
_QUANTISATION = gguf.GGMLQuantizationType.Q8_0


class _Family(NamedTuple):
    """What differs between the checkpoints that can be converted."""

    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str
    template: str
    weights: tuple[str, ...]


#: By the `model_type` and the `vocab_size` of a checkpoint's configuration.
_FAMILIES = {
    ("llama", 49152): _Family(
        gguf.MODEL_ARCH.LLAMA, "smollm", "tokenizer_config.json", ("model.safetensors",)
    ),
    ("smollm3", 128256): _Family(
        gguf.MODEL_ARCH.SMOLLM3,
        "smaug-bpe",
        "chat_template.jinja",
        ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"),
    ),
}


def needed_files(checkpoint: Path) -> list[str]:
    """The files that must join `config.json` in the folder."""
    _, family = _read_config(checkpoint)
    return ["tokenizer.json", family.template, *family.weights]


def _read_config(checkpoint: Path) -> tuple[dict[str, Any], _Family]:
    config = json.loads((checkpoint / "config.json").read_bytes())
    family = _FAMILIES.get((config.get("model_type"), config.get("vocab_size")))
    if family is None:
        raise ProviderError(
            "Only SmolLM2 and SmolLM3 checkpoints can be converted. "
            "For another model, name a .gguf file or a hub repository that holds one."
        )
    return config, family


def convert(checkpoint: Path, target: Path) -> None:
    """Write `target` from the folder `checkpoint`. It appears whole or not at all."""
    config, family = _read_config(checkpoint)
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, gguf.MODEL_ARCH_NAMES[family.architecture])
    try:
        _describe_model(writer, config)
        _describe_tokenizer(writer, checkpoint, config, family)
        for weights in family.weights:
            _add_weights(writer, checkpoint / weights, config, family)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        os.replace(partial, target)
    finally:
        writer.close()
        partial.unlink(missing_ok=True)


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any], family: _Family
) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens, kinds = sorted(vocabulary, key=vocabulary.get), gguf.TokenType
    types = {it["content"]: kinds.CONTROL if it["special"] else kinds.USER_DEFINED for it in added}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(token, kinds.NORMAL) for token in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = (checkpoint / family.template).read_text(encoding="utf-8")
    if family.template.endswith(".json"):
        template = json.loads(template)["chat_template"]
    # These tags mark replies for training, and llama.cpp does not know them.
    writer.add_chat_template(re.sub(r"\{% (end)?generation %\}", "", template))


def _add_weights(
    writer: gguf.GGUFWriter, weights: Path, config: dict[str, Any], family: _Family
) -> None:
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in _tensors(weights):
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            raise ProviderError(f"{weights} holds a tensor that its model does not have: {name}.")
        if tensor.ndim == 1:
            writer.add_tensor(gguf_name, tensor)
            continue
        head_count = heads.get(name.split(".")[-2])
        ordered = _interleave_rotary_halves(tensor, head_count) if head_count else tensor
        writer.add_tensor(gguf_name, gguf.quantize(ordered, _QUANTISATION), raw_dtype=_QUANTISATION)


def _tensors(weights: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    # The safetensors package cannot hand BF16 to numpy, which has no such type.
    data = np.memmap(weights, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in tqdm(header.items(), desc="Converting", unit="tensor", mininterval=2):
        if entry["dtype"] != "BF16":
            raise ProviderError(f"{weights} holds {entry['dtype']} weights; BF16 is needed.")
        first, last = entry["data_offsets"]
        upper_halves = np.asarray(data[start + first : start + last]).view(np.uint16)
        yield name, (upper_halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def _interleave_rotary_halves(tensor: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    rows, columns = tensor.shape
    return tensor.reshape(heads, 2, -1, columns).swapaxes(1, 2).reshape(rows, columns)
