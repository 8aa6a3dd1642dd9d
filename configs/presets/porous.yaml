# Periodic cells of nine discs: a training set, or a posterior over the permeability tensor.
kind: porous
realisations: 1000
seed: 0
# size: [64, 64]  # three numbers give spheres in 3-D
# physics: stokes  # k in m2, for voxels of the size `voxel: 1um`
# physics: elasticity  # the stiffness of a solid with these as its pores, at 32 x 32 x 32
obstacles: {count: 9, radii: [0.06, 0.14], wrapped: true}
# fibres: {radii: 0.05, spread: 60}  # in place of obstacles, in 3-D
# boundary: periodic  # or brownian, sealed
# To use windows of a scan instead:
# image: {path: scan.tiff, pore: 0}
# windows: [16, 32, 64]
