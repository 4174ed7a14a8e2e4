"""`review`: members find defects in a change, and others check them.

A package called `review` would hide the function `researchkit.review` once it was imported.
"""
