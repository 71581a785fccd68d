"""The one route from training data to a result. Start at `pipeline.py`."""
