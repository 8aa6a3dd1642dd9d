"""The truss-lattice model of concrete."""
