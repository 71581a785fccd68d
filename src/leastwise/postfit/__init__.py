"""What uses only a result and new rows."""
