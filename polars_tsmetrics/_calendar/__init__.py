"""Time units and steps, and how they are inferred from a frame's times."""
