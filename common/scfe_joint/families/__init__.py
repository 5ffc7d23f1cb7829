"""The model families. Each is a folder, named as in `study.model`, and an entry in `shares/registry.py`."""
