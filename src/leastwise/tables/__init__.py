"""From files and frames to blocks of numbers, by way of a stored `Design`."""
