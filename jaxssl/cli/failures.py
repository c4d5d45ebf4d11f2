"""How a command ends: a status and one short message, never a traceback for a user's mistake."""

import os
import signal
import sys
from collections.abc import Callable

from jaxssl.errors import HostLost, Stopped, UserError


def reported(command: Callable[[], None]) -> int:
    """Run a command and return its exit status."""
    try:
        command()
    except Stopped as stop:
        print(stop, file=sys.stderr)
        return 128 + stop.signal
    except KeyboardInterrupt:
        print("interrupted. Run the same command to go on from the last save.", file=sys.stderr)
        return 128 + signal.SIGINT
    except UserError as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        if isinstance(error, HostLost):
            sys.stdout.flush()
            os._exit(1)  # JAX's exit handler would wait for the lost host.
        return 1
    return 0
