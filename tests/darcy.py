"""A plain finite-volume reference that shares no code with the product."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu


def reference_k(permeability, boundary, spacing=None):
    """The tensor of a field of permeabilities; NaN off the diagonal unless periodic."""
    shape, dimensions = permeability.shape, permeability.ndim
    spacing = spacing or (1.0,) * dimensions
    values, number = permeability.ravel().astype(float), np.arange(permeability.size).reshape(shape)
    k, drops = np.full((dimensions, dimensions), np.nan), []
    for flow in range(dimensions):
        # Each face has two cells (−1 is a reservoir), a conductance, and a pressure drop imposed across it.
        faces = []
        for axis in range(dimensions):
            line, scale = np.moveaxis(number, axis, 0), spacing[axis] ** -2
            pairs = [(line[:-1].ravel(), line[1:].ravel(), 0.0)]
            if boundary == "periodic" or (boundary == "brownian" and axis != flow):
                pairs.append((line[-1].ravel(), line[0].ravel(), float(axis == flow)))
            elif axis == flow:
                for cells, imposed in ((line[0].ravel(), 1.0), (line[-1].ravel(), 0.0)):
                    g = values[cells] * scale * (2 if boundary == "sealed" else 1)
                    faces.append(np.broadcast_arrays(-1, cells, g, imposed))
            for a, b, imposed in pairs:
                g = 2 * values[a] * values[b] / np.maximum(values[a] + values[b], 1e-300) * scale
                faces.append(np.broadcast_arrays(a, b, g, imposed))
        a, b, g, imposed = (np.concatenate(column) for column in zip(*faces, strict=True))
        drops.append(_equilibrium_drops(a % (values.size + 1), b, g, imposed, values.size + 1))
        length = shape[flow] * spacing[flow]
        k[flow, flow] = g @ drops[-1] ** 2 * length * (length + (boundary == "brownian") * spacing[flow]) / values.size
        for other in range(flow if boundary == "periodic" else 0):
            mixed = g @ (drops[other] * drops[flow]) * length * shape[other] * spacing[other] / values.size
            k[flow, other] = k[other, flow] = mixed
    return k


def _equilibrium_drops(a, b, g, imposed, nodes):
    faces = np.arange(len(g))
    incidence = sparse.csc_array((np.repeat([1.0, -1.0], len(g)), (np.r_[faces, faces], np.r_[a, b])), (len(g), nodes))
    links = sparse.csr_array((np.ones((g > 0).sum()), (a[g > 0], b[g > 0])), (nodes, nodes))
    free = np.ones(nodes, bool)
    free[np.unique(connected_components(links, directed=False)[1], return_index=True)[1]] = False
    incidence, drops = incidence[:, free], imposed
    if free.any():
        matrix = (incidence.T @ sparse.diags_array(g) @ incidence).tocsc()
        factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        for _ in range(3):
            drops = drops - incidence @ factors.solve(incidence.T @ (g * drops))
    return drops
