"""A turn: brief each member, run them in one task group, store each outcome."""
