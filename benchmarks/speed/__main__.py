"""Times each stage against its peer, in turn and on the same input.

python -m benchmarks.speed DATA [receiving] [analysis] [node] [backlog] [waits] [training]

`analysis` needs `pip install deepbet`. The GPU has its own command, `python -m benchmarks.gpu`.
"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

for part in sys.argv[2:] or ("receiving", "analysis", "node", "backlog", "waits", "training"):
    with tempfile.TemporaryDirectory() as scratch:
        import_module(f"benchmarks.speed.{part}").main(Path(sys.argv[1]).absolute(), Path(scratch))
