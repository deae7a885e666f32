"""`python -m grow_core`, or `python path/to/grow_core` where the pack is cloned and not installed."""

import os
import sys
from importlib import import_module

if not __package__:  # this folder is first on the path, where our `signal` would hide Python's
    sys.path[0] = os.path.dirname(os.path.abspath(sys.path[0]))

sys.exit(import_module("grow_core.cli").main())
