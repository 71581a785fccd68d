"""How well a fit predicts rows that it has not seen. Start at `evaluation.py`."""
