"""What the public charts are built from: their data, panels, lines, axes and style."""
