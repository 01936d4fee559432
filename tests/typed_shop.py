"""A typed agent with one of each kind of member, and scripted programs for it."""

from __future__ import annotations

import dataclasses
import datetime
import enum
from decimal import Decimal
from typing import ClassVar

import pydantic

from recurgent import Agent, judge
from recurgent.testing import ScriptedProvider


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@dataclasses.dataclass
class Line:
    size: Size
    price: Decimal


class Order(pydantic.BaseModel):
    due: datetime.date
    lines: list[Line]
    count: int = pydantic.Field(1, gt=0)


class Shop(Agent):
    """Takes orders."""

    total: Decimal = Decimal(0)
    notes: list[str] = []  # noqa: RUF012
    CURRENCY: ClassVar[str] = "EUR"

    def order(self, due: datetime.date, size: Size = Size.SMALL) -> Order:
        """An order of one line."""

    def line(self) -> Line: ...

    def slug(self, title: str) -> str:
        """Lower case, with hyphens.

        >>> slug("Green Tea")
        'green-tea'
        >>> self.slug(" Chai ")
        'chai'
        """
        raise NotImplementedError

    def take(self, amount: Decimal) -> None:
        """
        >>> self.take(2)
        >>> self.take(Decimal("1.50"))
        >>> print(self.total)
        3.50
        >>> take(-1)
        Traceback (most recent call last):
        ValueError: not an amount
        """

    @judge
    def sizes(self, text: str) -> list[Size]:
        """The sizes that the text asks for."""

    async def later(self, x: int) -> int: ...

    def note(self, text):
        self.notes.append(text)
        return len(self.notes)

    def hook(self):
        pass

    @property
    def doubled(self):
        return 2 * self.total


SLUG = "def slug(self, title): return '-'.join(title.lower().split())"
NEARLY = "def slug(self, title): return title.lower().replace(' ', '-')"
TAKE = """
def take(self, amount):
    if amount < 0:
        raise ValueError("negative")
    self.total += amount
"""


def shop(*replies, **settings):
    provider = ScriptedProvider(*replies)
    return Shop(provider=provider, **settings), provider
