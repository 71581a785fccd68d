"""Where tables come from. Each source yields chunks of raw columns."""
