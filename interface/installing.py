"""What is worth doing once after installing."""

from collections.abc import Sequence
from time import perf_counter

from scalebridge import pipelines
from scalebridge.progress import progress_bar
from scalebridge.translation import translated_errors


@translated_errors()
def precompile(solvers: Sequence[str] = (), *, progress: bool = True) -> dict[str, float]:
    """Compile the kernels for this processor and user, so that no later command does. Returns each solver's seconds.

    `solvers` chooses among `diffusion`, `stokes`, `stiffness` and `lattice`; by default all are compiled.
    """
    names, seconds = pipelines.precompile.chosen([solvers] if isinstance(solvers, str) else solvers), dict[str, float]()
    with progress_bar("Compiling", progress) as update:
        for name in names:
            update(len(seconds), len(names))
            started = perf_counter()
            pipelines.precompile.PARTS[name]()
            seconds[name] = perf_counter() - started
        update(len(names), len(names))
    return seconds
