"""Three-vectors as tuples, real or complex, which compiled loops keep in registers."""

import math
from typing import Any

import numba

Vector = tuple[Any, Any, Any]

compiled = numba.njit(cache=True, fastmath=True, error_model="numpy")
inlined = numba.njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)


@inlined
def load(array: Any) -> Vector:
    return array[0], array[1], array[2]


@inlined
def store(array: Any, a: Vector) -> None:
    array[0], array[1], array[2] = a


@inlined
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def scaled(a: Vector, factor: Any) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def along(a: Vector, b: Vector, factor: Any) -> Vector:
    """a + factor b."""
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def unit(a: Vector) -> Vector:
    return scaled(a, 1 / math.sqrt(dot(a, a) + 1e-30))


@inlined
def across(a: Vector, direction: Vector) -> Vector:
    """The part of a at right angles to a unit vector."""
    return along(a, direction, -dot(a, direction))
