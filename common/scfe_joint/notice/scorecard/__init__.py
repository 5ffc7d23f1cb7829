"""A scorecard's notice: how it is computed, what each offered change is worth, and the options."""
