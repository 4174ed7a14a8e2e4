"""GitHub's pull requests, through the user's own `gh`. Nothing here knows what a review is."""
