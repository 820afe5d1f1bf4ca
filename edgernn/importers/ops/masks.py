"""Token ids, and the masks that say of each frame whether it is data or padding.

A mask is a tensor with a time axis and one element for each frame, above 0 where that is data.
"""

from dataclasses import replace

import numpy as np

from edgernn.importers.ops import frames
from edgernn.importers.ops.operands import real_ids
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.graph import places_in
from edgernn.importers.tensors.ids import OTHER_SEQUENCE
from edgernn.importers.tensors.in_frame import Embed, Masking, TokenMask
from edgernn.importers.tensors.in_time import Hold
from edgernn.importers.tensors.moves import Last
from edgernn.importers.tensors.operation import Data
from edgernn.importers.tensors.tensor import Operand, Tensor


def embed(tokens: Operand, table: np.ndarray) -> Operand:
    """The table's row for each token id, along a new last axis."""
    if not isinstance(tokens, Tensor):
        return table[tokens.astype(int)]
    graph, is_first = tokens.graph, tokens.ids != OTHER_SEQUENCE
    source = graph.maker(tokens.ids[is_first])
    is_lone = isinstance(source, Last) and graph.timeline.steps == 1
    given = source.operands[0] if source and is_lone else tokens.ids[is_first]
    rows = graph.add(Embed((_token_input(tokens, given),), table))
    ids = np.full((*is_first.shape, table.shape[1]), OTHER_SEQUENCE)
    ids[is_first] = graph.add(Last((rows,))) if is_lone else rows
    return tokens.holding(ids)


def token_mask(tokens: Tensor) -> Tensor:
    """The mask of Keras's `mask_zero`."""
    is_first = tokens.ids != OTHER_SEQUENCE
    flag = tokens.graph.add(TokenMask((_token_input(tokens, tokens.ids[is_first]),)))
    return tokens.holding(np.where(is_first, flag[0], OTHER_SEQUENCE))


def _token_input(tokens: Tensor, ids: np.ndarray) -> np.ndarray:
    source = tokens.graph.maker(ids)
    if not isinstance(source, Data) or not source.is_tokens:
        raise Unsupported("must read an input of token ids, of shape (sequences, steps)")
    return source.ids


def masking(x: Operand, value: float) -> tuple[Tensor, Tensor]:
    """Keras's Masking: x with zeros in the frames that hold just this value, and the mask.

    Only unrounded numbers show those frames, so x must be an input or an embedding.
    """
    source = x.graph.maker(x.ids[x.ids != OTHER_SEQUENCE]) if isinstance(x, Tensor) else None
    is_all = isinstance(x, Tensor) and source is not None and x.ids.shape[-1] == source.ids.size
    if not (isinstance(x, Tensor) and x.time and is_all and isinstance(source, Data | Embed)):
        raise Unsupported("must come straight after the input or an Embedding", "Move it there.")
    if isinstance(source, Data):
        made = x.graph.add(Masking((source.ids,), value))
        values, flag = made[:-1], made[-1]
    else:
        is_data = (source.table != np.float32(value)).any(axis=1, keepdims=True)
        values = x.graph.add(Embed(source.operands, source.table * is_data))
        (flag,) = x.graph.add(Embed(source.operands, is_data.astype(float)))
    is_first = x.ids != OTHER_SEQUENCE
    masked = np.where(is_first, values[places_in(source, x.ids).clip(0)], OTHER_SEQUENCE)
    return x.holding(masked), x.holding(np.where(is_first[..., 0], flag, OTHER_SEQUENCE))


def mask_ids(mask: Tensor, x: Tensor) -> np.ndarray:
    """The mask as an operand of an operation on the sequence x."""
    flags = np.unique(real_ids(mask)[mask.ids != OTHER_SEQUENCE])
    if not x.time or not mask.time or mask.frames != x.frames or len(flags) != 1:
        raise Unsupported(f"gets a mask of the shape {mask.shape} for an input of {x.shape}")
    if mask.time.length != x.time.length:
        x.graph.timeline.rely_on(mask.time.length, x.time.length)
    return flags


def hold(x: Tensor, mask: Tensor) -> Tensor:
    """At each masked frame, the latest that was not. Zeros until there is one."""
    flags = mask_ids(mask, x)
    return replace(x, ids=frames.through(x, lambda c: Hold((c, flags)), frames.not_zero(x)))
