"""A classifier as a file of plain arrays, which numpy reads without running any code."""

from __future__ import annotations

import io
import json
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from ..errors import UsageError, storage_error
from ..storage.files import write_atomically
from .bounds import Threshold
from .classifier import COLUMNS, Classifier
from .learning import Learned

FORMAT = 1
SIZE_LIMIT = 2**31

_ARRAYS = ("rarity", "columns", "weights")
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    OSError,
    RuntimeError,
    BadZipFile,
    zlib.error,
)


def save(path: Path, learned: Learned, question: str) -> None:
    """`question` is the digest of all that the judge is shown besides the item."""
    facts: dict[str, object] = {"format": FORMAT, "question": question}
    arrays, data = {}, io.BytesIO()
    if classifier := learned.classifier:
        facts |= {"labels": classifier.labels, **learned.threshold._asdict()}
        arrays = {name: getattr(classifier, name) for name in _ARRAYS}
    np.savez_compressed(data, facts=np.array(json.dumps(facts)), **arrays)
    try:
        write_atomically(path, data.getvalue(), 0o600)
    except OSError as error:
        raise storage_error(error) from None


def load(path: Path) -> tuple[Learned, str]:
    try:
        with ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > SIZE_LIMIT:
                raise ValueError(f"it holds more than {SIZE_LIMIT:,} bytes")
        with np.load(path, allow_pickle=False) as arrays:
            facts = json.loads(str(arrays["facts"]))
            if facts["format"] > FORMAT:
                raise UsageError(f"{path} was saved by a newer Recurgent. Upgrade to load it.")
            if "labels" not in facts:
                return Learned(), facts["question"]
            classifier = Classifier(facts["labels"], *(arrays[name] for name in _ARRAYS))
        shapes = classifier.rarity.shape, classifier.weights.shape
        if shapes != ((2 * COLUMNS,), (len(classifier.columns), len(classifier.labels))):
            raise ValueError("its arrays do not fit each other")
        threshold = Threshold(float(facts["lead"]), float(facts["agreement"]))
        return Learned(classifier, threshold), facts["question"]
    except (FileNotFoundError, PermissionError) as error:
        raise storage_error(error) from None
    except _DAMAGE as error:
        raise UsageError(
            f"{path} is damaged, or is no file that `save` wrote ({error}). Distil the judge again."
        ) from None
