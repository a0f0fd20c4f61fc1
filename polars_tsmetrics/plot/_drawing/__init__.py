"""What the public charts are built from."""
