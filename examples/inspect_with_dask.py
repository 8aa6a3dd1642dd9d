"""Mean flux over a porous ensemble that need not fit in memory, or be finished: inspect_with_dask.py DIR."""

import sys

import xarray
from dask.distributed import Client

if __name__ == "__main__":
    with Client(n_workers=1, threads_per_worker=1, memory_limit="400MB", dashboard_address=None):
        ensemble = xarray.open_zarr(f"{sys.argv[1]}/ensemble.zarr")
        # One number a realisation comes back. What is unfinished reads as NaN, and `skipna=False` keeps it so.
        along = ensemble.flux.isel(direction=0, component=0).mean(["y", "x"], skipna=False).compute()
    print(f"{int(along.count())} of {along.size} realisations, mean flux {float(along.mean()):.5f}")
