"""The settings of a new config, and the writer of its commented YAML."""
