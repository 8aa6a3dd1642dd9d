"""The porous paper's own methods: Brownian motion, and finite elements on a cell of discs."""
