"""Typed study schemas, and the packaged presets."""
