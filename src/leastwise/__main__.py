"""The process behind the `leastwise` command."""

import gc
import os
import signal
import sys


def run() -> None:
    # Most of a short run goes on imports, whose objects never become garbage, and on tearing them down again.
    gc.set_threshold(200_000)
    os.environ.setdefault(
        "TF_CPP_MIN_LOG_LEVEL", "3"
    )  # TensorFlow would bury our notes under its own
    signal.signal(
        signal.SIGTERM, signal.default_int_handler
    )  # so that drafts are removed, as after Ctrl-C
    from leastwise.cli import main

    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
