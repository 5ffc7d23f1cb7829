"""The jobs that ask about people: `predict`, `notice`, `explain` and `attribute`."""
