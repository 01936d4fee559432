import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run_export():
    """`run_export(source, script)` gives what the script prints, with Recurgent out of reach."""

    def run(source, script):
        Path("exported.py").write_text(source)
        code = f"import sys; sys.modules['recurgent'] = None\nfrom exported import *\n{script}"
        return subprocess.check_output([sys.executable, "-B", "-c", code], text=True).strip()

    return run
