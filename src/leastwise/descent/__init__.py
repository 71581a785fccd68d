"""Gradient descent, measured against the exact optimum.

`problem.py` sets a descent up, and `loop.py` runs it. Each epoch, `schedule.py` gives the batch
size, rate and momentum; `batches.py` serves the rows to one of the `backends`, which applies the
updates and decides nothing; `optimality_gap.py` measures the weights; and `stopping.py` says
whether to go on. `grid.py` does this for many batch sizes and rates at once.
"""
