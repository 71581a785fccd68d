"""The process behind the `leastwise` command."""

import gc
import importlib.util
import os
import signal
import sys
from types import ModuleType

from leastwise.support.after_import import after_import
from leastwise.support.process import runs_one_command

# Most of a short run goes on imports, whose objects never become garbage, so collect it seldom.
# They make up to half a million objects, with numba or matplotlib.
ALLOCATIONS_PER_COLLECTION = 1_000_000

# OpenBLAS's idle threads spin for 2 to this power of cycles, about a millisecond, and then sleep.
# By default they would keep cores from the reader for a tenth of a second after each use.
BLAS_SPIN_EXPONENT = "22"

# SciPy copies every name from NumPy, and so loads these, which takes longer than a small fit.
UNUSED_PARTS_OF_NUMPY = ("char", "ctypeslib", "f2py", "fft", "testing")


def run() -> None:
    """Set the process up, run the command, and exit with its status."""
    runs_one_command.set()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", BLAS_SPIN_EXPONENT)
    # TensorFlow would bury our notes under its own.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Being terminated counts as Ctrl-C, so that drafts are removed.
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # and not ignored
        signal.signal(signal.SIGINT, _interrupt)
    after_import("numpy", _defer_unused_parts)

    from leastwise.cli import main

    status = main()
    gc.freeze()  # spares the time of tearing the imports down again
    sys.exit(status)


def _defer_unused_parts(numpy: ModuleType) -> None:
    """Leave each to be loaded when something in it is first asked for."""
    for part in UNUSED_PARTS_OF_NUMPY:
        name = f"numpy.{part}"
        spec = None if name in sys.modules else importlib.util.find_spec(name)
        if spec is None or spec.loader is None:
            continue
        spec.loader = importlib.util.LazyLoader(spec.loader)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(numpy, part, module)


def _interrupt(*_: object) -> None:
    """Stop, without the tracebacks that Dask would log for the work that is cut short."""
    import logging

    logging.disable()
    raise KeyboardInterrupt


if __name__ == "__main__":
    run()
