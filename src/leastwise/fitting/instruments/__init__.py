"""An instrumented fit once its method has run: how it is judged, and what it may claim."""
