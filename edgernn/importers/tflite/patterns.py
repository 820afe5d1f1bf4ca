"""Put one operator in the place of several that the converter writes for one layer."""

from dataclasses import replace

from edgernn.importers.tflite.files import Operator, Subgraph, Tensor

Makers = dict[Tensor | None, Operator]

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
HAVE_EFFECTS = ("IF", "WHILE")  # their subgraphs may assign variables
RESHAPES = ("EXPAND_DIMS", "RESHAPE", "SQUEEZE")


def simplified(graph: Subgraph) -> list[Operator]:
    """Its operators, without those that only the replaced ones read."""
    makers: Makers = {tensor: own for own in graph.operators for tensor in own.outputs}
    was_read = {tensor for own in graph.operators for tensor in own.inputs}
    is_read, kept = set[Tensor | None](graph.outputs), []
    for own in reversed(graph.operators):
        is_spare = not was_read.isdisjoint(own.outputs) and is_read.isdisjoint(own.outputs)
        if not is_spare or own.kind in HAVE_EFFECTS:
            kept.append(_plain_lookup(own, makers) or _dilated(own, makers) or own)
            is_read.update(kept[-1].inputs)
    return kept[::-1]


def fake_quantized(graph: Subgraph) -> set[Tensor]:
    """Those by which a float layer's input is only clamped and rounded, as `fake_quant` does."""
    makers: Makers = {tensor: op for op in graph.operators for tensor in op.outputs}
    read = {
        tensor for op in graph.operators if op.kind != "ASSIGN_VARIABLE" for tensor in op.inputs
    }
    read.update(graph.outputs)
    found = set()
    for back in (op for op in graph.operators if op.kind == "DEQUANTIZE" and op.inputs):
        there = makers.get(back.inputs[0])
        is_used = not read.isdisjoint(back.outputs)
        if there and there.kind == "QUANTIZE" and is_used:
            found.update(there.outputs)
    return found


def _plain_lookup(gather: Operator, makers: Makers) -> Operator | None:
    """Keras 3's Embedding takes where(id < 0, id + rows, id), but a token id is never negative."""
    select = makers.get(gather.inputs[1]) if gather.kind == "GATHER" and gather.inputs[1:] else None
    if not select or not select.kind.startswith("SELECT") or len(select.inputs) != 3:
        return None
    parts, tokens = map(makers.get, select.inputs[:2]), select.inputs[2]
    uses = [part and (part.kind, *part.inputs[:1]) for part in parts]
    is_wrapped = uses == [("LESS", tokens), ("ADD", tokens)]
    return replace(gather, inputs=[gather.inputs[0], tokens]) if is_wrapped else None


def _dilated(back: Operator, makers: Makers) -> Operator | None:
    """A plain convolution of every nth element, each phase as a sequence of the batch.

    The result has three more inputs than a convolution: the dilations, the pads and the crops.
    """
    inner = _before(back, makers) if back.kind == "BATCH_TO_SPACE_ND" else None
    apart = _before(inner, makers) if inner and inner.kind in CONVOLUTIONS else None
    if not inner or not apart or apart.kind != "SPACE_TO_BATCH_ND":
        return None
    weights = [*inner.inputs, None][1:3]
    inputs = [*apart.inputs[:1], *weights, *apart.inputs[1:], *back.inputs[2:]]
    return replace(inner, name=back.name, inputs=inputs, outputs=back.outputs)


def _before(operator: Operator, makers: Makers) -> Operator | None:
    """What makes its first input. A 1-D convolution has one reshape on either side."""

    def maker(own: Operator) -> Operator | None:
        return makers.get(own.inputs[0]) if own.inputs else None

    found = maker(operator)
    return maker(found) if found and found.kind in RESHAPES else found
