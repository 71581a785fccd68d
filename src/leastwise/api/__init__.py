"""What `lw.` gives: the public functions and objects. They hold no arithmetic."""
