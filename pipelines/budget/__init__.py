"""The error budget of a study: which extra specimens are solved, and what follows from them."""
