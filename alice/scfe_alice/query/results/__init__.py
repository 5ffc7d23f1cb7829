"""What becomes of each answer, once it is computed."""
