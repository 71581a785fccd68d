"""Predictions for new rows: their values, intervals and notes."""
