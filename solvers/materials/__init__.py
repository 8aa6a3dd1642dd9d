"""Material laws, and the algebra of their constants."""
