"""What a reader calls to say what its model does. It reads like numpy.

Each function takes tensors and constant arrays, adds operations to the tensor graph, and gives the
result. One that cannot follow the model raises Unsupported.
"""

from edgernn.importers.ops.elementwise import (
    Arithmetic,
    arithmetic,
    cast,
    clip,
    compare,
    function,
    scale,
    where,
)
from edgernn.importers.ops.frames import along_time, as_constant, as_vectors, constant_frame
from edgernn.importers.ops.indexing import (
    index,
    sized_key,
    slice_along,
    split,
    strided_key,
    take,
    unstack,
)
from edgernn.importers.ops.joins import (
    PadMode,
    concatenate,
    pad,
    rearranged,
    rearranged_in_frame,
    stack,
)
from edgernn.importers.ops.loops import loop
from edgernn.importers.ops.masks import embed, hold, masking, token_mask
from edgernn.importers.ops.operands import (
    CHOOSES,
    IF_A_SETTING,
    MIXES_SEQUENCES,
    counted_axis,
    example_shape,
    holds_data,
)
from edgernn.importers.ops.products import contract, dense, einsum, matmul
from edgernn.importers.ops.recurrent import carry, in_batch, recur, state
from edgernn.importers.ops.reductions import (
    argmax,
    cumulative_sum,
    normalize,
    reduce,
    softmax,
    unit_length,
    variance,
)
from edgernn.importers.ops.repeats import repeat, tile
from edgernn.importers.ops.shapes import (
    broadcast,
    expand_dims,
    filled,
    flip,
    merge_axes,
    move_axes,
    reshape,
    squeeze,
    swap_axes,
    transpose,
)
from edgernn.importers.ops.sliding import convolve, pool, same_padding
from edgernn.importers.ops.time_slices import ENDLESS
from edgernn.importers.ops.upsampling import convolve_transposed, interpolate
from edgernn.importers.tensors.tensor import Operand, Tensor
from edgernn.importers.tensors.timeline import example_of
from edgernn.importers.tensors.window import Window

__all__ = [
    "CHOOSES",
    "ENDLESS",
    "IF_A_SETTING",
    "MIXES_SEQUENCES",
    "Arithmetic",
    "Operand",
    "PadMode",
    "Tensor",
    "Window",
    "along_time",
    "argmax",
    "arithmetic",
    "as_constant",
    "as_vectors",
    "broadcast",
    "carry",
    "cast",
    "clip",
    "compare",
    "concatenate",
    "constant_frame",
    "contract",
    "convolve",
    "convolve_transposed",
    "counted_axis",
    "cumulative_sum",
    "dense",
    "einsum",
    "embed",
    "example_of",
    "example_shape",
    "expand_dims",
    "filled",
    "flip",
    "function",
    "hold",
    "holds_data",
    "in_batch",
    "index",
    "interpolate",
    "loop",
    "masking",
    "matmul",
    "merge_axes",
    "move_axes",
    "normalize",
    "pad",
    "pool",
    "rearranged",
    "rearranged_in_frame",
    "recur",
    "reduce",
    "repeat",
    "reshape",
    "same_padding",
    "scale",
    "sized_key",
    "slice_along",
    "softmax",
    "split",
    "squeeze",
    "stack",
    "state",
    "strided_key",
    "swap_axes",
    "take",
    "tile",
    "token_mask",
    "transpose",
    "unit_length",
    "unstack",
    "variance",
    "where",
]
