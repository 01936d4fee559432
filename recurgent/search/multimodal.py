"""The `embeddings` group."""

from __future__ import annotations

import base64
import io
import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ..errors import DeniedError, UsageError
from ..storage.redaction import redact_secrets
from ..tools import ToolError, context, tool
from .hosted import Endpoint

MODEL = "voyage-multimodal-3.5"
IMAGE_LIMIT, TEXT_LIMIT, URL_LIMIT = 20 * 2**20, 200_000, 8192

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_TOO_LARGE = f"An image has at most {IMAGE_LIMIT // 2**20} MB. Scale it down."


class ImageInfo(BaseModel):
    width: int
    height: int
    format: str
    size: int = Field(description="In bytes.")


class Embedding(BaseModel):
    embedding: list[float]
    dimension: int
    model: str
    input_type: Literal["text", "image", "multimodal"]
    image_info: ImageInfo | None = Field(None, description="Not known for an image_url.")


@tool(
    "embed-multimodal",
    read_only=True,
    safe=False,
    open_world=True,
    needs_key="VOYAGE_API_KEY",
    example={"text": "A blue glazed bowl"},
)
def embed_multimodal(
    text: Annotated[str, Field(max_length=TEXT_LIMIT), "The text to embed."] = "",
    image_path: Annotated[str, Field(description="Needs a --read grant, except in Python.")] = "",
    image_url: Annotated[
        str,
        Field(pattern=r"^(https?://\S+)?$", max_length=URL_LIMIT, description="Voyage fetches it."),
    ] = "",
    image_base64: Annotated[str, Field(description="Bare, or as a data: URL.")] = "",
    content_type: Annotated[str, Field(description="Unused: the image shows its own type.")] = "",
) -> Embedding:
    """Have Voyage embed a text, an image (PNG, JPEG, GIF or WebP, up to 20 MB) or both as one
    vector.
    """
    images = sum(map(bool, (image_path, image_url, image_base64)))
    if not (text.strip() or images):
        raise ToolError("MISSING_REQUIRED", "Give text, image_path, image_url or image_base64.")
    if images > 1:
        raise UsageError("Give only one of image_path, image_url and image_base64.")
    content = [{"type": "text", "text": redact_secrets(text)}] if text.strip() else []
    info = None
    if image_url:
        content.append({"type": "image_url", "image_url": image_url})
    elif images:
        data = _read(image_path) if image_path else _decoded(image_base64)
        info = _described(data)
        url = f"data:image/{info.format};base64,{base64.b64encode(data).decode()}"
        content.append({"type": "image_base64", "image_base64": url})
    body = {"model": MODEL, "inputs": [{"content": content}]}
    [vector] = Endpoint("voyage").embeddings("multimodalembeddings", body, "inputs")
    return Embedding(
        embedding=vector,
        dimension=len(vector),
        model=MODEL,
        input_type="multimodal" if len(content) == 2 else "image" if images else "text",
        image_info=info,
    )


def _read(name: str) -> bytes:
    try:
        path = os.path.realpath(os.path.expanduser(name))
        if not context.may_read(path):
            raise DeniedError(f"No grant allows reading {name}.")
        if not Path(path).is_file():
            raise UsageError(f"{name} is not a file.")
        with open(path, "rb") as file:
            return file.read(IMAGE_LIMIT + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"{name} cannot be read: {error}.") from error


def _decoded(text: str) -> bytes:
    if len(text) > 2 * IMAGE_LIMIT:
        raise UsageError(_TOO_LARGE)
    try:
        return base64.b64decode("".join(text.rpartition(",")[2].split()), validate=True)
    except ValueError:
        raise UsageError("image_base64 is not Base64.") from None


def _described(data: bytes) -> ImageInfo:
    if len(data) > IMAGE_LIMIT:
        raise UsageError(_TOO_LARGE)
    try:
        from PIL import Image
    except ImportError:
        raise UsageError("Images need `pip install '.[embeddings]'`.") from None
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            # A camera's JPEG with a second picture inside goes by another name.
            kind = "jpeg" if image.format == "MPO" else str(image.format).lower()
            return ImageInfo(width=image.width, height=image.height, format=kind, size=len(data))
    except Image.DecompressionBombError:
        raise UsageError("The image has too many pixels. Scale it down.") from None
    except (OSError, ValueError):
        raise UsageError("That is not a PNG, JPEG, GIF or WebP image.") from None
