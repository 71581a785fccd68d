"""Models side by side: what can be compared, which are nested, and which predicts best."""
