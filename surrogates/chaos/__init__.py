"""Random variables as polynomial chaos expansions, and how to get them from models and from samples."""
