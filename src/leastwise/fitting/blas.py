"""When BLAS is best held to one thread."""

from contextlib import AbstractContextManager, nullcontext

from leastwise.design.sample import SAMPLE_ROWS
from leastwise.parallel.threads import single_threaded_blas

NARROW = 200  # columns


def blas_threads(rows: int, width: int) -> AbstractContextManager[None]:
    """On narrow data BLAS gains nothing from its threads, which spin while ours have work to do."""
    return single_threaded_blas() if width < NARROW and rows > SAMPLE_ROWS else nullcontext()
