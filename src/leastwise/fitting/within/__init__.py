"""Evaluation of a model with absorbed effects, which each round learns again."""
