"""`Agent` and the path of one call. Start at `dispatch`."""

from typing import TYPE_CHECKING

from .. import lazy

if TYPE_CHECKING:
    from .dispatch import invoke as invoke
    from .internals import AgentInternals as AgentInternals
    from .internals import ProviderLeftBehind as ProviderLeftBehind
    from .kept.keeper import Keeper as Keeper
    from .kept.keeper import as_kept as as_kept
else:
    # `agent` takes these from here, so that declaring a class loads neither sandbox nor store.
    lazy.export(
        __name__,
        {
            "dispatch": "invoke",
            "internals": "AgentInternals ProviderLeftBehind",
            "kept.keeper": "Keeper as_kept",
        },
    )
