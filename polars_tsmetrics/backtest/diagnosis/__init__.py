"""Where and when a model goes wrong."""
