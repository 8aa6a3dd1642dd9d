"""The shape of the scatter between realisations: what can represent it, and how to tell that it does."""
