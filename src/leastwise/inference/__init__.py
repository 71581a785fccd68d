"""Statistics from moments and blocks of rows. Nothing here sees a file or a frame."""
