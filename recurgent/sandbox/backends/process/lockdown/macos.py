"""macOS: a Seatbelt profile that denies whatever it does not name."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Sequence


def confine(readable: Sequence[str], writable: Sequence[str]) -> str:
    problem = ctypes.c_char_p()
    library = ctypes.CDLL("/usr/lib/libSystem.dylib")
    rules = profile(readable, writable).encode()
    if library.sandbox_init(rules, ctypes.c_uint64(0), ctypes.byref(problem)):
        raise OSError(f"Seatbelt refused the profile: {(problem.value or b'').decode()}")
    return "Seatbelt, resource limits (no memory cap)"


def profile(readable: Sequence[str], writable: Sequence[str]) -> str:
    rules = ["(version 1)", "(deny default)", "(allow file-read-metadata sysctl-read)"]
    for operations, paths in (
        ("file-read* file-map-executable", readable),
        ("file-read* file-write-data file-write-create file-write-unlink", writable),
    ):
        quoted = [json.dumps(path, ensure_ascii=False) for path in paths]
        rules += [f"(allow {operations} (subpath {path}))" for path in quoted]
    return "\n".join(rules)
