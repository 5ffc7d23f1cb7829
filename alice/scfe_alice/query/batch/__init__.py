"""A request about many people: its results in order, answers that were cut off, and concurrent jobs."""
