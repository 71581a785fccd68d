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
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # and not ignored
        signal.signal(signal.SIGINT, _interrupt)

    from leastwise.cli import main

    status = main()
    gc.freeze()  # spares the time of tearing the imports down again
    sys.exit(status)


def _interrupt(*_: object) -> None:
    """Stop, without the tracebacks that Dask would log for the work that is cut short."""
    import logging

    logging.disable()
    raise KeyboardInterrupt


if __name__ == "__main__":
    run()
