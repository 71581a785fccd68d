"""Small helpers that every layer uses: argument checks, files, progress and wording."""
