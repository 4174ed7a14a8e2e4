"""A turn as a live terminal view, Markdown or JSON."""
