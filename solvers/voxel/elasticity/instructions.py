"""The machine code for one element and for one node, with a load in each lane of a vector.

Python's loops run once, as the code is generated, and leave a few hundred instructions without a branch. `lanes` is any
tuple as long as the vectors: its type tells the width. A node's values are three such vectors in a row.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from scalebridge.solvers.voxel.elasticity.element import BITS, ENTRIES, UNIFORM

_FUSED = ("contract",)


class _Code:
    """Vector arithmetic on the arguments of an intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder, self._width = builder, len(signature.args[0])
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args[1:], arguments[1:], strict=True)
        ]

    def index(self, row: Any, length: int, place: int = 0) -> Any:
        wide = row if row.type.width == 64 else self.builder.sext(row, ir.IntType(64))
        return self.builder.add(self.builder.mul(wide, wide.type(length)), wide.type(place))

    def number(self, array: Any, index: Any) -> Any:
        return self.builder.load(self.builder.gep(array, [index]))

    def spread(self, number: Any) -> Any:
        vector = ir.Constant(ir.VectorType(number.type, self._width), ir.Undefined)
        first = self.builder.insert_element(vector, number, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, vector, ir.Constant(ir.VectorType(ir.IntType(32), self._width), None))

    def _pointer(self, array: Any, index: Any) -> Any:
        vectors = self.builder.bitcast(array, ir.VectorType(array.type.pointee, self._width).as_pointer())
        return self.builder.gep(vectors, [index])

    def load(self, array: Any, index: Any) -> Any:
        return self.builder.load(self._pointer(array, index), align=4)

    def store(self, array: Any, index: Any, value: Any) -> None:
        self.builder.store(value, self._pointer(array, index), align=4)

    def accumulate(self, array: Any, index: Any, value: Any) -> None:
        earlier = self.load(array, index)
        self.store(
            array,
            index,
            self.add(earlier, value if value.type == earlier.type else self.builder.fpext(value, earlier.type)),
        )

    def add(self, a: Any, b: Any) -> Any:
        """None is zero."""
        return b if a is None else a if b is None else self.builder.fadd(a, b, flags=_FUSED)

    def subtract(self, a: Any, b: Any) -> Any:
        return self.builder.fneg(b) if a is None else self.builder.fsub(a, b, flags=_FUSED)

    def multiply(self, a: Any, b: Any) -> Any:
        return self.builder.fmul(a, b, flags=_FUSED)

    def butterflies(self, values: list[Any], pair: Callable[[Any, Any], tuple[Any, Any]]) -> list[Any]:
        values = list(values)
        for bit in BITS:
            for low in (each for each in range(8) if not each & bit):
                values[low], values[low | bit] = pair(values[low], values[low | bit])
        return values


def _element(code: _Code, is_loaded: bool) -> None:
    forces, values, scales, corners, element, matrices, material, sign, sums, row, *imposed = code.arguments
    nodes = [code.number(corners, code.index(element, 8, corner)) for corner in range(8)]
    weights = [code.number(scales, code.index(node, 1)) for node in nodes]
    modes: list[Any] = [None] * 24
    for component in range(3):
        scaled = [
            code.multiply(code.load(values, code.index(node, 3, component)), code.spread(weight))
            for node, weight in zip(nodes, weights, strict=True)
        ]
        modes[component::3] = code.butterflies(scaled, lambda a, b: (code.add(a, b), code.subtract(b, a)))
    for place, entry in enumerate(UNIFORM if is_loaded else ()):
        modes[entry] = code.add(modes[entry], code.load(imposed[0], code.index(row, 9, place)))

    stresses: list[Any] = [None] * 24
    for number, (first, second) in enumerate(ENTRIES.tolist()):
        entry = code.spread(code.number(matrices, code.index(material, len(ENTRIES), number)))
        for one, other in dict.fromkeys([(first, second), (second, first)]):
            stresses[one] = code.add(stresses[one], code.multiply(entry, modes[other]))
    if is_loaded:
        for place, entry in enumerate(UNIFORM):
            code.accumulate(sums, code.index(row, 9, place), stresses[entry])
    else:
        energies = [None] * 3
        for entry in range(3, 24):
            energies[entry % 3] = code.add(energies[entry % 3], code.multiply(modes[entry], stresses[entry]))
        code.accumulate(sums, row, code.add(code.add(energies[0], energies[1]), energies[2]))

    for component in range(3):
        own = code.butterflies(stresses[component::3], lambda a, b: (code.subtract(a, b), code.add(a, b)))
        for node, weight, force in zip(nodes, weights, own, strict=True):
            signed = code.spread(code.builder.fmul(weight, sign))
            code.accumulate(forces, code.index(node, 3, component), code.multiply(force, signed))


def _generated(write: Callable[[_Code], None], *kinds: Any) -> tuple[Any, Callable[..., None]]:
    plain = [types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds]
    return types.void(*plain), lambda *call: write(_Code(*call))


@intrinsic
def add_forces(
    typing: Any, lanes: Any, forces: Any, values: Any, scales: Any, corners: Any, element: Any, matrices: Any,
    material: Any, sign: Any, energies: Any, row: Any,
) -> Any:  # fmt: skip
    """forces += sign × S K S values, with S the nodes' `scales`; and valuesᵀ S K S values to a row of `energies`."""
    kinds = lanes, forces, values, scales, corners, element, matrices, material, sign, energies, row
    return _generated(lambda code: _element(code, False), *kinds)


@intrinsic
def add_loaded_forces(
    typing: Any, lanes: Any, forces: Any, values: Any, scales: Any, corners: Any, element: Any, matrices: Any,
    material: Any, sign: Any, stresses: Any, row: Any, imposed: Any,
) -> Any:  # fmt: skip
    """The same with a row (9, lanes) of `imposed` added to the uniform modes, whose forces go to that of `stresses`."""
    kinds = lanes, forces, values, scales, corners, element, matrices, material, sign, stresses, row, imposed
    return _generated(lambda code: _element(code, True), *kinds)


@intrinsic
def add_node(typing: Any, lanes: Any, target: Any, to: Any, source: Any, origin: Any, weight: Any) -> Any:
    """target[to] += weight × source[origin]."""

    def write(code: _Code) -> None:
        target, to, source, origin, weight = code.arguments
        for component in range(3):
            value = code.load(source, code.index(origin, 3, component))
            code.accumulate(target, code.index(to, 3, component), code.multiply(value, code.spread(weight)))

    return _generated(write, lanes, target, to, source, origin, weight)


@intrinsic
def mask_node(typing: Any, lanes: Any, target: Any, node: Any, masks: Any, row: Any) -> Any:
    """target[node] *= masks[row]."""

    def write(code: _Code) -> None:
        target, node, masks, row = code.arguments
        for component in range(3):
            place = code.index(node, 3, component)
            code.store(
                target, place, code.multiply(code.load(target, place), code.load(masks, code.index(row, 3, component)))
            )

    return _generated(write, lanes, target, node, masks, row)
