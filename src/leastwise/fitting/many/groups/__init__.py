"""A fit for every group. Start at `route.py`."""
