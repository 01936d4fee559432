"""A folder of Markdown files as a knowledge graph. Each name here is a tool, and a function."""

from typing import TYPE_CHECKING

from ... import lazy

if TYPE_CHECKING:
    from .memory_tools import memory_get as memory_get
    from .memory_tools import memory_search as memory_search
    from .project_tools import create_memory_project as create_memory_project
    from .project_tools import list_memory_projects as list_memory_projects
    from .project_tools import list_workspaces as list_workspaces
    from .schemas_tools import schema_diff as schema_diff
    from .schemas_tools import schema_infer as schema_infer
    from .schemas_tools import schema_validate as schema_validate
    from .tools import build_context as build_context
    from .tools import delete_note as delete_note
    from .tools import edit_note as edit_note
    from .tools import move_note as move_note
    from .tools import read_note as read_note
    from .tools import recent_activity as recent_activity
    from .tools import search_by_metadata as search_by_metadata
    from .tools import search_notes as search_notes
    from .tools import write_note as write_note
else:
    # The tools load on first use, so that a server can name its project without paying for them.
    lazy.export(
        __name__,
        {
            "tools": "search_notes search_by_metadata read_note write_note edit_note delete_note "
            "move_note build_context recent_activity",
            "project_tools": "list_memory_projects create_memory_project list_workspaces",
            "memory_tools": "memory_search memory_get",
            "schemas_tools": "schema_validate schema_infer schema_diff",
        },
    )
