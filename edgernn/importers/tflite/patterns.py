"""Put one operator in the place of several that the converter writes for one layer."""

from dataclasses import replace

from edgernn.importers.tflite.contents import FileOperator, FileTensor, Subgraph, TfliteModel

Makers = dict[FileTensor | None, FileOperator]

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
RESHAPES = ("EXPAND_DIMS", "RESHAPE", "SQUEEZE")
MAY_ASSIGN_VARIABLES = ("ASSIGN_VARIABLE", "CALL_ONCE", "IF", "WHILE")


def simplified(model: TfliteModel) -> TfliteModel:
    """With the patterns replaced, and without the operators whose results nothing reads."""
    return replace(model, subgraphs=[_simplified(subgraph) for subgraph in model.subgraphs])


def _simplified(subgraph: Subgraph) -> Subgraph:
    makers = makers_in(subgraph)
    needed: set[FileTensor | None] = set(subgraph.outputs)
    kept = []
    for operator in reversed(subgraph.operators):
        if _is_needed(operator, needed):
            simpler = plain_lookup(operator, makers) or dilated_convolution(operator, makers)
            kept.append(simpler or operator)
            needed.update(kept[-1].inputs)
    return without_phase_filling(replace(subgraph, operators=kept[::-1]))


def _is_needed(operator: FileOperator, needed: set[FileTensor | None]) -> bool:
    return operator.kind in MAY_ASSIGN_VARIABLES or not needed.isdisjoint(operator.outputs)


def makers_in(subgraph: Subgraph) -> Makers:
    return {tensor: operator for operator in subgraph.operators for tensor in operator.outputs}


def plain_lookup(gather: FileOperator, makers: Makers) -> FileOperator | None:
    """Keras 3's Embedding counts a negative id from the end, but a token id is never negative.

    Before: GATHER(table, SELECT(LESS(ids, 0), ADD(ids, rows), ids))
    After:  GATHER(table, ids)
    """
    select = _maker_of_input(gather, 1, makers)
    if gather.kind != "GATHER" or not select or not select.kind.startswith("SELECT"):
        return None
    less, add = _maker_of_input(select, 0, makers), _maker_of_input(select, 1, makers)
    if not less or not add or (less.kind, add.kind) != ("LESS", "ADD"):
        return None
    tokens = select.inputs[2:]
    if less.inputs[:1] != tokens or add.inputs[:1] != tokens:
        return None
    return replace(gather, inputs=[gather.inputs[0], *tokens])


def dilated_convolution(join: FileOperator, makers: Makers) -> FileOperator | None:
    """A plain convolution of every nth element, with each phase as a sequence of the batch.

    Before: BATCH_TO_SPACE_ND(CONV_2D(SPACE_TO_BATCH_ND(x, n, pads), kernel, bias), n, crops)
    After:  DILATED_CONV_2D(x, kernel, bias, n, pads, crops)
    """
    if join.kind != "BATCH_TO_SPACE_ND":
        return None
    convolution = _maker_before_reshape(join, makers)
    if not convolution or convolution.kind not in CONVOLUTIONS:
        return None
    split = _maker_before_reshape(convolution, makers)
    if not split or split.kind != "SPACE_TO_BATCH_ND":
        return None
    kernel_and_bias = [*convolution.inputs, None][1:3]
    inputs = [*split.inputs[:1], *kernel_and_bias, *split.inputs[1:], *join.inputs[2:]]
    kind = f"DILATED_{convolution.kind}"
    return FileOperator(kind, join.name, inputs, join.outputs, convolution.options)


def without_phase_filling(subgraph: Subgraph) -> Subgraph:
    """On an open length, the file works out how much to pad so that the phases have one size.

    That much is cropped again, so it may as well be 0. Working it out would fix the length.

    Before: FLOOR_MOD(size, n), which only the pads and crops of dilated convolutions come from
    After:  ZEROS_LIKE(size)
    """
    needed: set[FileTensor | None] = set(subgraph.outputs)  # for anything but pads and crops
    operators = []
    for operator in reversed(subgraph.operators):
        if _is_needed(operator, needed):
            is_dilated = operator.kind.startswith("DILATED_")
            needed.update(operator.inputs[:-2] if is_dilated else operator.inputs)
        elif operator.kind == "FLOOR_MOD":
            operator = replace(operator, kind="ZEROS_LIKE")
        operators.append(operator)
    return replace(subgraph, operators=operators[::-1])


def _maker_before_reshape(operator: FileOperator, makers: Makers) -> FileOperator | None:
    """Of its first input. A convolution along one axis has a reshape on either side."""
    maker = _maker_of_input(operator, 0, makers)
    return _maker_of_input(maker, 0, makers) if maker and maker.kind in RESHAPES else maker


def _maker_of_input(operator: FileOperator, place: int, makers: Makers) -> FileOperator | None:
    return makers.get(operator.inputs[place]) if place < len(operator.inputs) else None
