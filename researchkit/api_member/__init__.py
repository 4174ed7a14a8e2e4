"""The program that an API member runs as: an order on standard input, and JSON lines out.

Only this package imports pydantic-ai, and only a child process imports this package.
"""
