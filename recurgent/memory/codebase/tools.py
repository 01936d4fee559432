"""The `thoth` group, gathered from the modules that define it."""

from .code_tools import thoth_index as thoth_index
from .code_tools import thoth_recall as thoth_recall
