"""Whether a person can see what goes to standard error."""

import sys


def has_terminal() -> bool:
    """Say whether standard error is a terminal."""
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # It may be None, a stand-in, or closed.
        return False
