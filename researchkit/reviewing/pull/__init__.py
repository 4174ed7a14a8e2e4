"""A review that is kept on a pull request, which is then all the state that a fresh runner needs."""
