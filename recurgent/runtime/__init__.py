"""`Agent` and the path of one call. Start at `dispatch`."""

from typing import TYPE_CHECKING

from .. import lazy

if TYPE_CHECKING:
    from .dispatch import invoke as invoke
    from .internals import AgentInternals as AgentInternals
else:
    # `agent` takes these from here, so that declaring a class loads neither sandbox nor store.
    lazy.export(__name__, {"dispatch": "invoke", "internals": "AgentInternals"})
