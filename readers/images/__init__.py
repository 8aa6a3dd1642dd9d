"""Image files. Each format says what it stores, and `selection.py` makes one grey image of that."""
