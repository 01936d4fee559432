"""`pytest --recurgent`. pytest loads this for every run, so it imports nothing until asked."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("recurgent").addoption(
        "--recurgent",
        action="store_true",
        help="Also check each declared method's stored program and examples, with no model.",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("recurgent"):
        from .collecting import Collecting

        config.pluginmanager.register(Collecting(config), "recurgent-collecting")
