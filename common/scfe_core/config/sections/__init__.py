"""One module for each section of a config, or for two that belong together."""
