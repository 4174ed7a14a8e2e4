"""What a coding agent's hooks run: a review before it finishes, and before it presents a plan."""
