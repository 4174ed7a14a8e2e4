"""Recipes on the engine: each builds a job from its input and turns the answers into a typed result."""
