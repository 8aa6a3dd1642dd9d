# The full 6×6 stiffness from six load cases, with Fuller-graded spheres at 40 %.
kind: anisotropic
realisations: 1000
fraction: 0.4
grading: {smallest: 6, largest: 32, exponent: 0.5}  # diameters in mm
# For equal spheres, replace grading by: inclusions: [25]
# For windows of a segmented scan, replace it and fraction by: image: {path: scan.tiff, inclusion: 255, window: 64}
