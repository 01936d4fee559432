"""Stands in for `ssl`, so that HTTP clients accept https. The host makes each connection."""

from __future__ import annotations

import enum
from typing import Any, NoReturn

# urllib3 refuses to load with any other library than this.
OPENSSL_VERSION, OPENSSL_VERSION_INFO = "OpenSSL of the host", (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)

TLSVersion = enum.IntEnum(
    "TLSVersion", "MINIMUM_SUPPORTED TLSv1 TLSv1_1 TLSv1_2 TLSv1_3 MAXIMUM_SUPPORTED"
)


class SSLError(OSError):
    """Never raised: a certificate that the host refuses comes as a plain OSError."""


class SSLContext:
    """Takes any setting. None has an effect, as in the kernel's sandbox."""

    verify_mode, check_hostname = CERT_REQUIRED, True
    options = verify_flags = 0
    post_handshake_auth = None

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    load_verify_locations = load_default_certs = load_cert_chain = __init__
    set_alpn_protocols = set_ciphers = set_default_verify_paths = __init__

    def wrap_socket(self, *_: Any, **__: Any) -> NoReturn:
        raise ModuleNotFoundError("No module named '_ssl'", name="_ssl")

    wrap_bio = wrap_socket


create_default_context = _create_default_https_context = _create_unverified_context = SSLContext
_create_stdlib_context = SSLContext


def __getattr__(name: str) -> Any:
    """The module's other constants, errors and classes, which clients only name."""
    if name.isupper() or name.startswith(("PROTOCOL_", "OP_")):
        return 0
    if name.endswith("Error") or name in ("SSLSocket", "SSLObject", "MemoryBIO"):
        return globals().setdefault(name, type(name, (SSLError,) * name.endswith("Error"), {}))
    raise AttributeError(f"module 'ssl' has no attribute {name!r}")
