"""Stokes flow on voxels, assembled face by face and solved directly: the truth for the tuned solver."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu


def periodic_flow(pores, edges):
    """The tensor k, and for a unit force along each axis the velocity (d, *shape) on the face before each voxel."""
    axes, number = range(pores.ndim), np.arange(pores.size).reshape(pores.shape)
    same = sparse.eye_array(pores.size, format="csr")
    earlier = [same[np.roll(number, 1, axis).ravel()] for axis in axes]
    laplacian = sum((2 * same - shift - shift.T) / edge**2 for shift, edge in zip(earlier, edges, strict=True))
    viscous, gradients, opened = [], [], []
    for axis in axes:
        own = (pores & np.roll(pores, 1, axis)).ravel()
        buried = ~pores & ~np.roll(pores, 1, axis)
        walls = sum(np.roll(buried, by, side) / edges[side] ** 2 for side in axes if side != axis for by in (1, -1))
        viscous.append(sparse.csr_array(laplacian + sparse.diags_array(walls.ravel()))[own][:, own])
        gradients.append(sparse.csr_array((same - earlier[axis]) / edges[axis])[own])
        opened.append(own)
    gradient = sparse.vstack(gradients, "csc")
    # One pressure of each cluster is fixed; a solid voxel is a cluster of its own.
    cluster = connected_components(abs(gradient.T) @ abs(gradient))[1]
    gradient = gradient[:, np.delete(number.ravel(), np.unique(cluster, return_index=True)[1])]
    matrix = sparse.block_array([[sparse.block_diag(viscous), gradient], [gradient.T, None]], format="csc")
    component = np.repeat(axes, [own.sum() for own in opened])
    forces = np.zeros((matrix.shape[0], pores.ndim))
    forces[np.arange(len(component)), component] = 1
    solution = splu(matrix).solve(forces) if len(component) else forces
    velocity = np.zeros((pores.ndim, pores.ndim * pores.size))
    velocity[:, np.concatenate(opened)] = solution[: len(component)].T
    return forces.T @ solution / pores.size, velocity.reshape(pores.ndim, pores.ndim, *pores.shape)


def permeability(pores, boundary, edges=None, axis=0):
    """k along one axis, from the periodic problem that the boundary stands for."""
    edges, volume = edges or (1.0,) * pores.ndim, pores.size
    for side in range(pores.ndim):
        if boundary == "sealed" or (boundary == "walled" and side == axis):
            pores, volume = np.concatenate([pores, np.flip(pores, side)], side), 2 * volume
        elif boundary == "walled":
            pores = np.pad(pores, [(0, each == side) for each in range(pores.ndim)])
    return periodic_flow(pores, edges)[0][axis, axis] * pores.size / volume
