"""The model families. Each is a folder, which its name in the config's `ModelKind` registers."""
