"""`scfe audit`: what a curious party learns in a prepared rehearsal. docs/audit.md has the method."""
