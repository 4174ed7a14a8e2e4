"""Checking, trying and registering an installation: doctor, drill, demo, install."""
