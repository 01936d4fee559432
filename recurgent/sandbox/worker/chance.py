"""Keeps one run's seed from deciding what another run, or the host, draws."""

from __future__ import annotations

import contextlib
import importlib.util
import random
import sys
from collections.abc import Iterator
from typing import Any


class Generators:
    """The global random generators that a worker's programs use."""

    def __init__(self, isolated: bool) -> None:
        self._isolated = isolated
        self._random: Any = random if isolated else None

    def random_module(self) -> Any:
        """Inline, programs get a second copy of `random`, because the first is the host's."""
        if self._random is None:
            assert random.__spec__ and random.__spec__.loader
            self._random = importlib.util.module_from_spec(random.__spec__)
            random.__spec__.loader.exec_module(self._random)
        return self._random

    def reseed(self) -> None:
        for module in (self._random, sys.modules.get("numpy.random")):
            if module:
                module.seed()

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """Around a run that may seed. Inline, numpy's generator goes on where the host left it."""
        numpy = None if self._isolated else sys.modules.get("numpy.random")
        state = numpy and numpy.get_state()
        try:
            if numpy:
                numpy.seed()
            yield
        finally:
            self.reseed()
            if numpy:
                numpy.set_state(state)
