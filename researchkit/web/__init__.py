"""Fetching a web page, and reading its text."""
