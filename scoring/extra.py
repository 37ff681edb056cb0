"""The optional packages that local models need."""

import shlex
import sys
from importlib.util import find_spec

MARKER = "; extra == 'scoring'"


def has_scoring_extra() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers"))


def how_to_add_scoring_extra() -> str:
    """Names the packages themselves, so that the command works however Goldpack was installed."""
    from importlib.metadata import requires

    packages = [line.removesuffix(MARKER) for line in requires("goldpack") or [] if line.endswith(MARKER)]
    command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return f"Local models need the scoring extra. Add it with: {command}"
