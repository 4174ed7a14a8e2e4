"""The stored model and its store: locks, atomic writes, format version."""
