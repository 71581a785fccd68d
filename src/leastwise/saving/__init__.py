"""Saved models and moments: what each file may hold, and the way to and from the live classes."""
