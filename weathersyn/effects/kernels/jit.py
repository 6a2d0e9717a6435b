"""What the kernels share: their types, how they are compiled, and three machine instructions."""

from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from weathersyn._utils.jit import Function, compiled

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint16]
Floats = NDArray[np.float32]
Indices = NDArray[np.uint32]
Offsets = NDArray[np.int64]
Shape = tuple[int, ...]

_SOURCES = blake2b(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).hexdigest()


def kernel(function: Function) -> Function:
    """Compile a loop that allocates nothing."""
    # numba names its cache after this. It watches only the kernel's own file, and would miss a change to a helper.
    function.__qualname__ += f"_{_SOURCES[:12]}"
    return compiled(function, _nrt=False, no_cfunc_wrapper=True)


def read_only(array: Bytes) -> Bytes:
    """A contiguous read-only view. numba would compile once more for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _share(typing_context: Any, value: Any, fraction: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, fraction = arguments
        narrow, wide = value.type, context.get_value_type(numba.uint32)
        # LLVM would widen a constant fraction ahead of the loop, and then multiply in 32 bits at a third of the speed.
        # Letting one bit of the value into the fraction's last place keeps it inside.
        fraction = builder.or_(fraction, builder.and_(builder.lshr(value, narrow(8)), narrow(1)))
        product = builder.mul(builder.zext(value, wide), builder.zext(fraction, wide))
        return builder.trunc(builder.lshr(product, wide(16)), narrow)

    return numba.uint16(numba.uint16, numba.uint16), generate


share: Callable[[Any, Any], np.uint16] = intrinsic(_share)
"""value * fraction // 65536 of two 16-bit numbers, or 1 more, in a form that becomes one vector multiplication."""


def _fma(typing_context: Any, first: Any, second: Any, added: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return numba.float32(numba.float32, numba.float32, numba.float32), generate


fma: Callable[[Any, Any, Any], np.float32] = intrinsic(_fma)
"""a * b + c in float32, rounded once. Asked for by name it is the same on every CPU, which fastmath's is not."""


RAMP = 16


def _ramp(typing_context: Any, out: Any, index: Any, start: Any, slope: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, index, *numbers = arguments
        vector, lane = ir.VectorType(ir.FloatType(), RAMP), ir.IntType(32)
        first = ir.Constant(ir.VectorType(lane, RAMP), [0] * RAMP)
        alone = (builder.insert_element(vector(ir.Undefined), number, lane(0)) for number in numbers)
        start, slope = (builder.shuffle_vector(one, one, first) for one in alone)
        values = builder.fadd(start, builder.fmul(slope, vector([float(i) for i in range(RAMP)])))
        place = builder.gep(context.make_array(signature.args[0])(context, builder, array).data, [index])
        builder.store(values, builder.bitcast(place, vector.as_pointer()), align=4)

    return numba.void(out, numba.int64, numba.float32, numba.float32), generate


ramp: Callable[[Floats, Any, Any, Any], None] = intrinsic(_ramp)
"""Set the `RAMP` values from out[index] to start + i * slope. numba would write so short a loop a value at a time."""


def to_fraction(weight: float) -> np.uint16:
    """A weight from 0 to 1 as `share` takes it."""
    return np.uint16(min(round(weight * 65536), 65535))
