"""Which standard errors a fit gets. Start at `choice.py`."""
