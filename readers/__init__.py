"""Users' images and tables, turned into arrays."""
