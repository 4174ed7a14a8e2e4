"""Finding the citations in an answer, and checking each. `citations.py` is the way in."""
