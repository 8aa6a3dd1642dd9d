"""For each kind of study, its fine-scale experiment and its coarse-scale model."""
