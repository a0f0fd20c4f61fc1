"""Reading a caller's frames. Row order, id types and laziness end here."""
