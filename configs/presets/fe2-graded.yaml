# Two-scale Darcy flow through a strip whose discs grow from left to right.
kind: fe2
macro: {elements: [8, 4], size: [2, 1]}
obstacles: {count: 9, radii: [0.06, 0.14]}
grading: [0.4, 1.2]  # factor on the radii at the left and right ends
cells: fem
resolution: 48
