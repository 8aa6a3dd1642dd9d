"""The paper's error measures of a flux field (Sections 5.1 and 5.2)."""

import numpy as np


def flux_errors(predicted: np.ndarray, true: np.ndarray, direction: int) -> dict[str, np.ndarray]:
    """One value for each of the fields (n, 2, H, W). Those that divide by the flux are NaN where there is none."""
    error = (predicted - true).astype(float)
    squared = (error**2).mean(axis=(1, 2, 3))
    mean_flux = np.linalg.norm(true, axis=1).mean(axis=(1, 2))
    mean_flux = np.where(mean_flux > 0, mean_flux, np.nan)
    a, b = (field - field.mean(axis=(2, 3), keepdims=True, dtype=float) for field in (predicted, true))
    scale = np.sqrt((a**2).sum(axis=(2, 3)) * (b**2).sum(axis=(2, 3)))
    pearson = (a * b).sum(axis=(2, 3)) / np.where(scale > 0, scale, np.nan)
    return {
        "mse": squared,
        "nmse": squared / mean_flux**2,
        "mae": np.abs(error).mean(axis=(1, 2, 3)),
        "rmse": np.sqrt(squared),
        "nrmse": np.sqrt(squared) / mean_flux,
        "pcc_along": pearson[:, direction],
        "pcc_across": pearson[:, 1 - direction],
    }


def summarised(values: np.ndarray, higher_is_better: bool = False) -> dict[str, float] | None:
    values = values[~np.isnan(values)].clip(max=1e300)
    if not len(values):
        return None
    best, worst = (values.max(), values.min()) if higher_is_better else (values.min(), values.max())
    return {
        "mean": float(values.mean()),
        "median": float(np.median(values)),
        "best": float(best),
        "worst": float(worst),
    }
