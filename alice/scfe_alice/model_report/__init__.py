"""The sealed model report: how Alice writes it, and how a validator reads it."""
