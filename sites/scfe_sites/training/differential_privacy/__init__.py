"""The noise that a site adds, and its accounting."""
