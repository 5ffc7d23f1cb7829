"""Alice's side of `link`, `prepare`, `refresh` and `synthetic`."""
