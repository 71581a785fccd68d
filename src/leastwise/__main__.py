"""The process behind the `leastwise` command."""

import gc
import os
import signal
import sys

# Most of a short run goes on imports, whose objects never become garbage, so collect it seldom.
ALLOCATIONS_PER_COLLECTION = 200_000


def run() -> None:
    """Set the process up, run the command, and exit with its status."""
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    # TensorFlow would bury our notes under its own.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Being terminated counts as Ctrl-C, so that drafts are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    from leastwise.cli import main

    status = main()
    gc.freeze()  # spares the time of tearing the imports down again
    sys.exit(status)


if __name__ == "__main__":
    run()
