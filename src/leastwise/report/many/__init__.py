"""Fits for many groups or windows, as frames, text and charts."""
