"""A fit's warnings and notes. Start at `findings.py`."""
