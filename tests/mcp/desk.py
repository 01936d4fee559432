"""The agent that the server's tests serve. Its model is scripted."""

import threading
import time
from dataclasses import dataclass

from recurgent import Agent
from recurgent.testing import ScriptedProvider
from recurgent.tools import context

print("printed on import")

PROGRAMS = {
    "add": "def add(self, n):\n    self.total += n\n    return self.total",
    "middle": "def middle(self, points): return Point(sum(p.x for p in points) / len(points))",
    "spin": "def spin(self):\n    self.total = -1\n    while True: pass",
    "peek": "def peek(self, path): return open(path).read()",
    "chat": "def chat(self):\n    print('printed by a program')\n    return input()",
}


@dataclass
class Point:
    x: float


class Desk(Agent):
    """Keeps a total."""

    total: int = 0

    def __init__(self, **settings):
        super().__init__(provider=ScriptedProvider(PROGRAMS), timeout=600, **settings)
        self._stopped = threading.Event()

    def add(self, n: int = 1) -> int:
        """Add to the total."""

    async def middle(self, points: list[Point]) -> Point: ...

    def spin(self) -> None: ...

    def peek(self, path: str) -> str: ...

    def chat(self) -> str: ...

    def echo(self, first, /, *rest: int, **named):
        print("printed on the host")
        return [first, rest, named]

    def numbers(self) -> list[int]:
        return [*range(9)]

    def granted(self) -> list:
        return [context.settings()["budget"].model_calls, [*context.tools()][:1]]

    def count(self) -> None:
        for done in range(1000):
            context.progress(done, 1000, "counting")
        context.progress(999, 1000, "checking")

    def linger(self) -> None:
        try:
            while True:
                context.progress(1)
                time.sleep(0.01)
        finally:
            self._stopped.set()

    def has_stopped(self) -> bool:
        return self._stopped.wait(30)

    def hold(self, thread: threading.Thread) -> None:
        thread.join()
