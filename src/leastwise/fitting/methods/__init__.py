"""The ways to fit. Each is a file, reached through the `Method` protocol."""
