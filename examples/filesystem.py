"""Explores a folder that the agent may read and not change, and shows a denied call.
Usage: python examples/filesystem.py FOLDER"""

import sys
from pathlib import Path

from recurgent import Agent, DeniedError

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder = Path(sys.argv[1]).resolve()

files = Agent.for_("file system explorer", read=[folder])

print("names:", files.list_names(str(folder)))
print("by extension:", files.count_files_by_extension(str(folder)))
print("largest:", files.name_of_largest_file(str(folder)))

try:
    files.create_empty_file(str(folder / "visited.txt"))
except DeniedError as error:
    print("denied:", error)
