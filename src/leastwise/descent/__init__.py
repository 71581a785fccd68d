"""Gradient descent, measured against the exact optimum. One loop decides; a back end only applies updates."""
