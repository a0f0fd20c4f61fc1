"""The metrics that work under every view, one family a file."""
