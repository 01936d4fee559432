"""Turns a SmolLM2 checkpoint into the GGUF file that llama.cpp reads, without torch."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from .base import ProviderError

WEIGHTS = "model.safetensors"
CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS)

# Q4_0 halves the file again, but loses most of the harder methods.
_QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def read_config(checkpoint: Path) -> dict[str, Any]:
    """The checkpoint's configuration, if it is one that can be converted."""
    config: dict[str, Any] = json.loads((checkpoint / "config.json").read_bytes())
    if config.get("model_type") != "llama" or config.get("vocab_size") != 49152:
        raise ProviderError(
            "Only SmolLM2 checkpoints can be converted. "
            "For another model, name a .gguf file or a hub repository that holds one."
        )
    return config


def convert(checkpoint: Path, target: Path) -> None:
    """Write `target` from the folder `checkpoint`. It appears whole or not at all."""
    config = read_config(checkpoint)
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    try:
        _describe_model(writer, config)
        _describe_tokenizer(writer, checkpoint, config)
        _add_weights(writer, checkpoint / WEIGHTS, config)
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


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    control = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    chat = json.loads((checkpoint / "tokenizer_config.json").read_bytes())
    writer.add_chat_template(chat["chat_template"])


def _add_weights(writer: gguf.GGUFWriter, weights: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in _tensors(weights):
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            raise ProviderError(f"{weights} holds a tensor that SmolLM2 does not have: {name}.")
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
