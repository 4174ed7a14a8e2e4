"""Member specs, presets, settings, and what a project may set."""
