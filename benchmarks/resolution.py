"""Calibrates the estimate of resolution on shapes with a known limit, and measures it on families that it has not seen.

resolution.py FOLDER SEEDS solves what the folder still lacks, at 25 s a seed, and rewrites the weights.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from harness import table
from known_shapes import FAMILIES, UNSEEN, tight_field
from scipy.optimize import minimize

from scalebridge.geometry.image import VoxelImage
from scalebridge.solvers.materials.isotropic import Isotropic
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.elasticity.solid import Solid
from scalebridge.solvers.voxel.resolution import probes
from scalebridge.solvers.voxel.resolution.limit import LEAST_DOUBT, Weights
from scalebridge.solvers.voxel.resolution.signs import Signs, signs_of
from scalebridge.solvers.voxel.stokes.flow import Stokes

WEIGHTS = Path(__file__).resolve().parent.parent / "solvers/voxel/resolution/weights.json"
# The range of features along an edge; the two sizes that give the limit; and the sizes that stand for scans.
PLANS = {
    ("diffusion", 3): ((2, 5), (96, 192), (16, 32, 48, 64)),
    ("stokes", 3): ((2, 5), (96, 192), (16, 32, 48, 64)),
    ("stiffness", 3): ((1.8, 3), (48, 96), (16, 24, 32)),
    ("diffusion", 2): ((3, 12), (768, 1536), (32, 64, 96, 128, 256)),
    ("stokes", 2): ((3, 12), (512, 1024), (32, 64, 96, 128, 256)),
    ("stiffness", 2): ((3, 7), (192, 384), (32, 64, 96)),
}
UNSETTLED = 0.2
MORE, TIGHT, JUDGED = 1100, 2200, 3300
# Families that the weights have not seen are covered a little less often.
COVERAGE, POOLED_COVERAGE, TAILS = 0.9, 0.94, 30


def probe_of(physics, rng):
    """Mostly with voids, and else with two phases either way round."""
    if physics == "stokes":
        return probes.of_stokes(Stokes(), [0])
    first, weakest = ((0, 1), -2.5) if physics == "diffusion" else ((1, 0), -1.7)
    mixed = (10 ** rng.uniform(weakest, -0.3), 1), (1, 10 ** rng.uniform(weakest, -0.3))
    values = [first, (0, 1), (0, 1), *mixed][rng.integers(5)]
    if physics == "diffusion":
        return probes.of_darcy(Darcy(permeabilities=values), [0])
    return probes.of_solid(Solid([Isotropic.of(each, 0.25) if each else Isotropic() for each in values]))


def cached(path, work):
    if not path.exists():
        path.write_text(json.dumps(work(), default=np.ndarray.tolist))
    return json.loads(path.read_text())


def samples(folder, physics, dimensions, seed):
    """For each size and mode: the family, the signs, and the logarithm of the limit over the voxels' value."""
    (features, finest, sizes), rng = PLANS[physics, dimensions], np.random.default_rng([seed, dimensions])
    family = family_of(seed)
    pores, probe = family(rng, dimensions, rng.uniform(*features)), probe_of(physics, rng)
    sizes = [size for size in sizes if size % 16 == 0 or "grid" not in family.__name__]

    def image(size):
        return VoxelImage(pores(size).view(np.uint8), (1 / size,) * dimensions)

    def signs(size):
        values = probe.diagonal(own := image(size))
        return values, [signs_of(probe, own, values, full) for full in (False, True)]

    name = f"{physics}-{dimensions}-{seed}"
    fine, finer = np.log(cached(folder / f"{name}-limit.json", lambda: [probe.diagonal(image(n)) for n in finest]))
    # At these sizes the error of Stokes flow in a volume is still partly of second order.
    limit = finer + (finer - fine) * (0.7 if (physics, dimensions) == ("stokes", 3) else 1)
    limit[~(np.abs(finer - fine) < UNSETTLED)] = np.nan
    for values, both in cached(folder / f"{name}-signs.json", lambda: [signs(size) for size in sizes]):
        errors = limit - np.log(values)
        for mode, (*arrays, own_dimensions) in zip(("quick", "full"), both, strict=True):
            kept = np.isfinite(errors)
            yield mode, family.__name__, Signs(*(np.array(each)[kept] for each in arrays), own_dimensions), errors[kept]


def fitted(rows):
    """By the likelihood of Student's t; then as wide as all but one family need for the coverage."""
    told = [(family, signs, errors, np.isfinite(signs.doubts).all(axis=1)) for family, signs, errors in rows]
    families = np.concatenate([[family] * own.sum() for family, *_, own in told])
    errors = np.concatenate([errors[own] for *_, errors, own in told])
    shifts, doubts = (
        np.concatenate([getattr(signs, key)[own] for _, signs, _, own in told]) for key in Weights._fields
    )
    count = shifts.shape[1]

    def misfit(numbers):
        widths = doubts @ np.exp(numbers[count:]) + LEAST_DOUBT / 2
        return (errors - shifts @ numbers[:count]) / widths, widths

    def loss(numbers):
        ratios, widths = misfit(numbers)
        return np.mean(np.log(widths) + (TAILS + 1) / 2 * np.log1p(ratios**2 / TAILS)) + 1e-3 * np.sum(
            (numbers - start) ** 2
        )

    start = np.r_[1.0, np.zeros(count - 1), np.full(doubts.shape[1], -2.0)]
    numbers = minimize(loss, start).x
    ratios = np.abs(misfit(numbers)[0])
    needs = sorted(np.quantile(ratios[families == each], COVERAGE) for each in set(families))
    scale = max(needs[-2], np.quantile(ratios, POOLED_COVERAGE))
    return Weights(
        numbers[:count].round(3) * shifts.any(axis=0), (scale * np.exp(numbers[count:])).round(3) * doubts.any(axis=0)
    )


def judged(rows, weights):
    """(3, values): the errors of the voxels, and the shifts and half widths, which are NaN where too coarse."""
    return np.hstack([[errors, *weights.limit(signs)] for _, signs, errors in rows])


def coverage(found):
    errors, shift, doubt = found[:, np.isfinite(found[1])]
    return np.mean(np.abs(errors - shift) <= doubt)


def results(rows, unseen):
    """Each family is judged by weights from the others, and the unseen ones by the weights from all."""
    found = {
        family: judged([row for row in rows if row[0] == family], fitted([row for row in rows if row[0] != family]))
        for family in sorted({row[0] for row in rows})
    }
    every, worst = np.hstack(list(found.values())), min(found, key=lambda family: coverage(found[family]))
    errors, shift, doubt = every[:, np.isfinite(every[1])]
    shares = 1 - len(errors) / every.shape[1], *map(np.median, (np.abs(errors), np.abs(errors - shift), doubt))
    covered = coverage(every), coverage(judged(unseen, fitted(rows))), coverage(found[worst])
    return [every.shape[1], *(f"{100 * x:.1f}" for x in shares), *(f"{100 * x:.0f}" for x in covered), worst]


def seeds_of(physics, dimensions, count):
    """Planar flows cost little. Tight media, which users often bring, count for two families."""
    more = count * (dimensions == 2 and physics != "stiffness")
    two = 2 * (count + more) // len(FAMILIES)
    return [*range(count), *range(MORE, MORE + more), *range(TIGHT, TIGHT + two), *range(JUDGED, JUDGED + two)]


def family_of(seed):
    families = UNSEEN if seed >= JUDGED else [tight_field] if seed >= TIGHT else FAMILIES
    return families[seed % len(families)]


def main(folder, seeds):
    (folder := Path(folder)).mkdir(exist_ok=True)
    groups, unseen = defaultdict(list), defaultdict(list)
    for physics, dimensions in PLANS:
        for seed in seeds_of(physics, dimensions, int(seeds)):
            for mode, *row in samples(folder, physics, dimensions, seed):
                (unseen if seed >= JUDGED else groups)[f"{physics} {dimensions}-D {mode}"].append(row)
    weights = {name: fitted(rows)._asdict() for name, rows in groups.items()}
    lines = (f"  {json.dumps(name)}: {json.dumps(own, default=np.ndarray.tolist)}" for name, own in weights.items())
    WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    header = [
        "Per cent",
        "Values",
        "Too coarse",
        "Voxels' error",
        "Extrapolated",
        "Half width",
        "Covered",
        "Unseen",
        "Worst",
        "Which",
    ]
    table(header, ([name, *results(rows, unseen[name])] for name, rows in groups.items()))


if __name__ == "__main__":
    with np.errstate(divide="ignore", invalid="ignore"):
        main(*sys.argv[1:])
