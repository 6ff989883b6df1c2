"""The `bagdiff` command."""

import signal
import sys

from bagdiff import _native


def main() -> None:
    """Runs the command with this process's arguments, and exits with its status."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        # Python's own handler would wait for the command to return.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.run(["bagdiff", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
