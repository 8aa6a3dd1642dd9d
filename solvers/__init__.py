"""Physics on plain arrays. Nothing here prints, plots or knows about studies."""
