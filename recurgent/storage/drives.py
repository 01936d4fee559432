"""Tells a network folder from one on this machine."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

_NETWORK = re.compile(
    r"nfs\d*|cifs|smb\w*|afpfs|afs|webdav|davfs|9p|ceph|lustre|gpfs|beegfs|vboxsf"
    r"|fuse\.(sshfs|glusterfs|ceph\w*|rclone|s3fs|gcsfuse|juicefs|gvfsd-fuse)"
)


def is_on_network(path: Path) -> bool:
    """Whether the drive that holds an existing path is another machine's."""
    # On Linux a device of its own means a local disk, which spares editor hooks a slow import.
    if sys.platform == "linux" and os.major(path.stat().st_dev):
        return False
    path = path.resolve()
    if sys.platform == "win32":
        from . import windows

        return path.drive.startswith("\\\\") or windows.is_remote(path.anchor)
    import psutil

    mounts = [it for it in psutil.disk_partitions(all=True) if path.is_relative_to(it.mountpoint)]
    if not mounts:
        return False
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return bool(_NETWORK.fullmatch(nearest.fstype))
