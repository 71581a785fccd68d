"""What can be done after a fit, with only its result and new rows."""
