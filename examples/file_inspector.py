"""Questions about one text file, which is all that the agent may read.
Usage: python examples/file_inspector.py FILE"""

import sys
from pathlib import Path

from recurgent import Agent

if len(sys.argv) != 2:
    sys.exit(__doc__)
path = str(Path(sys.argv[1]).resolve())

inspector = Agent.for_("file inspector", read=[path])

print("lines:", inspector.count_lines(path))
print("bytes:", inspector.size_in_bytes(path))
print("commonest words:", inspector.most_common_words(path, count=3))
