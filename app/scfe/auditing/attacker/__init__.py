"""What every attack shares: its targets, its learners, and how its guesses are scored."""
