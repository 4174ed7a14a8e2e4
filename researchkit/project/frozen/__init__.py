"""Fixed versions of a project, as git trees that the repository knows nothing of."""
