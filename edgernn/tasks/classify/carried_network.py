"""A classifier's layers as they are trained on streams, with the weights in the same order."""

import keras
from keras import layers, ops

from edgernn.tasks.sequences import networks
from edgernn.tasks.sequences.batches import BATCH
from edgernn.tasks.sequences.networks import Architecture, NetworkShape
from edgernn.training.cells import CLASSES, after_cell
from edgernn.training.quick_gru import QuickGRU


def context_rows(architecture: Architecture) -> int:
    """How far back the convolutions look."""
    return (networks.TAPS - 1) * sum(networks.DILATIONS.values()) if architecture.filters else 0


def carried_network(architecture: Architecture, shape: NetworkShape) -> keras.Model:
    """It gives logits, and takes what `streams.carried` yields.

    That is the rows with their context, 1 for each row since the last reset and 0 for the others,
    and, unless each step has an answer, the share that each answer takes of each step.
    """
    settings, sequences = architecture.settings, shape.sequences
    context = context_rows(architecture)
    rows = keras.Input((context + sequences.steps, sequences.values.shape[1]), BATCH)
    is_heard = keras.Input((context + sequences.steps, 1), BATCH)
    inputs, mask = [rows, is_heard], None
    if sequences.padding is not None:
        mask = ops.any(ops.not_equal(rows, sequences.padding), axis=-1)

    # After a reset, each convolution's history is zeros.
    x = networks.normalization(shape.inputs, "scale_in")(rows) * is_heard
    for convolution in networks.convolutions(architecture):
        x = convolution(x) * is_heard
    x = x[:, context:]

    is_quick = settings.cell == "gru" and mask is None and keras.backend.backend() == "tensorflow"
    kind = QuickGRU if is_quick else CLASSES[settings.cell]
    for index in range(1, settings.layers + 1):
        name = f"{settings.cell}_{index}"
        cell = kind(architecture.units, return_sequences=True, stateful=True, name=name)
        x = after_cell(settings, name, architecture.dropout)(cell(x, mask=mask))
    if sequences.rule != "every":
        inputs.append(keras.Input((None, sequences.steps), BATCH))
        x = ops.matmul(inputs[-1], x)
    return keras.Model(inputs, layers.Dense(len(sequences.labels), name="scores")(x))
