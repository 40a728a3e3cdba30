"""How a result is checked: ‖result - reference‖ / ‖reference‖ for each batch item."""

import numpy as np

from benchmarks.inputs import Array

TOLERANCES = {"model": 1e-4, "f32": 1e-4, "tf32": 1e-2, "f16": 1e-2, "bf16": 5e-2}


def item_errors(result: Array, reference: Array) -> Array:
    if result.shape != reference.shape:
        raise ValueError(f"the result has the shape {result.shape}, the reference {reference.shape}")
    expected = reference.reshape(len(reference), -1).astype(np.float64)
    difference = result.reshape(expected.shape) - expected
    return np.asarray(np.linalg.norm(difference, axis=1) / np.linalg.norm(expected, axis=1))


def worst_error(result: Array, reference: Array) -> float:
    """The largest error of any item. NaN counts as infinity, so that it fails any comparison's limit."""
    errors = item_errors(result, reference)
    return float(np.where(np.isnan(errors), np.inf, errors).max())


def require_close(result: Array, reference: Array, tolerance: float) -> None:
    if (error := worst_error(result, reference)) > tolerance:
        raise ValueError(f"a result of the shape {result.shape} has an error of {error:.2g}")


def require_distinct_items(reference: Array, tolerance: float) -> None:
    """Raises unless each item's reference is ten tolerances away from its neighbours'.

    Otherwise an executor that ignored its input, or mixed up items, could pass the check.
    """
    earlier, later = reference[:-1], reference[1:]
    distance = np.minimum(item_errors(earlier, later), item_errors(later, earlier)).min()
    if not distance >= 10 * tolerance:
        raise ValueError(f"two items' references differ by {distance:.2g}, less than ten times {tolerance}")
