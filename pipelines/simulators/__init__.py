"""The user's own simulator as a function: a Python factory, or an external command."""
