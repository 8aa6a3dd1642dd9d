"""Posteriors of earlier releases, rewritten in memory as today's format. Their files stay as they are."""

from typing import Any

Record = dict[str, Any]


def migrated(record: Record) -> Record:
    if record["format_version"] == 1:
        record = record | {"cases": [_case_of_version_1(case) for case in record["cases"]]}
    return record


def _case_of_version_1(case: Record) -> Record:
    distributions = {
        name: {"quantities": _quantities_of_version_1(case[name]["quantities"]), "parts": [case[name]["expansion"]]}
        for name in ("prior", "posterior")
    }
    knowledge = {name: each | {"spread_known": case["realisations"] > 1} for name, each in case["knowledge"].items()}
    shape = {"name": "expansion", "rejected": {}}
    return case | {
        **distributions,
        "check": case["check"] and _check_of_version_1(case["check"]),
        "irregular": {"failed": case["failed"], "failures": case["failures"], "outliers": []},
        "measurements": {
            "quantities": _quantities_of_version_1(case["measured"]),
            "fine": case["fine_samples"],
            "coarse": case["coarse_samples"],
            "comparisons": case["comparisons"],
        },
        "diagnostics": {name: case[name] for name in ("prior_statistics", "sampling_error", "filter")}
        | {"knowledge": knowledge, "shape": shape, "expansion": case["fit"]},
    }


def _quantities_of_version_1(quantities: Record) -> Record:
    bounds = {"lower": None if quantities["scale"] == "linear" else 0.0, "upper": None}
    return quantities | {"bounds": [bounds] * len(quantities["names"]), "matrix": quantities["scale"] == "matrix-log"}


def _check_of_version_1(check: Record) -> Record:
    gaps = {"mean": ("mean_error", 0.1), "spread": ("std_error", 0.05), "correlation": ("correlation_error", 0.05)}
    seen = {
        name: {"value": check[key], "limit": limit} for name, (key, limit) in gaps.items() if check[key] is not None
    }
    return check | {"seen": seen}
