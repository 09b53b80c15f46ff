"""`python -m agent`: the `stepglass` command in a checkout, with no install."""

import sys
from pathlib import Path

# The source roots are on the path only for this import, or a tool called calendar.py would hide Python's.
_root, _path = Path(__file__).resolve().parents[1], sys.path[:]
sys.path[:0] = [str(_root / "agent"), str(_root / "tools")]
import stepglass_tools  # noqa: E402, F401
from stepglass.cli.main import main  # noqa: E402

sys.path[:] = _path

if __name__ == "__main__":
    main()
