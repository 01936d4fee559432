"""What every kind of sandbox provides."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable
from typing import NamedTuple, Protocol

from ...settings import Settings
from ..shared.channel import Channel
from ..shared.grants import Grants, is_under


class Profile(NamedTuple):
    """What a worker is for. A lock-down cannot be undone, so only equal profiles share workers."""

    role: str
    grants: Grants
    memory_mb: int
    #: The `sandbox` setting, which names the backend.
    sandbox: str
    #: Recurgent's own files and folders that lie within a write grant, and are not part of it.
    protected: tuple[str, ...] = ()

    @classmethod
    def of(cls, role: str, settings: Settings) -> Profile:
        grants = Grants(settings.read, settings.write, settings.hosts, settings.imports)
        own = {*map(os.path.realpath, settings.own_files)} if grants.write else ()
        # A grant that names one of them, or something in it, is meant for it.
        covered = (path for path in own if is_under(path, grants.write))
        protected = [
            path for path in covered if not any(is_under(it, [path]) for it in grants.write)
        ]
        return cls(role, grants, settings.max_memory_mb, settings.sandbox, tuple(sorted(protected)))


class Worker:
    """The host's hold on a running worker, with what that worker has been told so far."""

    def __init__(self, channel: Channel, kill: Callable[[], None]) -> None:
        self.channel, self._kill = channel, kill
        #: How it is confined, in words, or None if it is not.
        self.lock_down: str | None = None
        self.working_directory = ""
        self.programs: set[str] = set()
        #: For the pool: how many workers it counts for, and when it was last given back.
        self.weight, self.idle_since = 1, 0.0

    def stop(self) -> None:
        self._kill()
        self.channel.close()


class Backend(Protocol):
    """A kind of sandbox."""

    def start(self, profile: Profile) -> Worker:
        """A new worker, in which a `ProgramRunner` serves the other end of the channel."""


def socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.setblocking(True)  # The application may have called `socket.setdefaulttimeout`.
    return pair
