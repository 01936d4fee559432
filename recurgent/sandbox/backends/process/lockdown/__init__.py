"""The lock-down: what the kernel stops a worker from doing, whatever code it runs."""

from __future__ import annotations

import os
import sys
import sysconfig
import zoneinfo
from collections.abc import Sequence

from ....shared.grants import FILE_SIZE_LIMIT, OPEN_FILES_LIMIT


def lock_down(readable: Sequence[str], writable: Sequence[str], memory_mb: int) -> str:
    """Confine this process for good, and say how. Raises OSError where that cannot be done."""
    import resource

    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: FILE_SIZE_LIMIT,
        resource.RLIMIT_NOFILE: OPEN_FILES_LIMIT,
    }
    if sys.platform == "linux":
        from .linux import confine

        limits[resource.RLIMIT_AS] = min(memory_mb * 2**20, sys.maxsize)
    elif sys.platform == "darwin":
        from .macos import confine
    else:
        raise OSError(f"there is no lock-down for {sys.platform}")
    for kind, limit in limits.items():
        ceiling = resource.getrlimit(kind)[1]
        value = limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling)
        resource.setrlimit(kind, (value, value))
    return confine(
        [path for path in readable if os.path.exists(path)],
        [path for path in writable if os.path.exists(path)],
    )


def system_paths() -> list[str]:
    """What the standard library must be able to read in order to work."""
    import mimetypes

    paths = (
        *sys.path,
        os.path.join(sys.base_prefix, "lib"),
        sysconfig.get_config_var("LIBDIR") or "",
        *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/System/Library", "/etc/ld.so.cache"),
        # Homebrew's and MacPorts' Python find SQLite and OpenSSL here.
        *("/opt/homebrew/Cellar", "/usr/local/Cellar", "/opt/local/lib"),
        *("/dev/urandom", "/etc/localtime", *zoneinfo.TZPATH, *mimetypes.knownfiles),
    )
    return sorted({os.path.realpath(path) for path in paths if path})
