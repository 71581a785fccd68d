"""The ways to fit. A new loss is a file here that implements `Method`, and a line in `choice`."""
