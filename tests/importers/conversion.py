"""Keras models as .tflite files, in the ways that people convert them."""

import numpy as np
import tensorflow as tf


def converted(model, path, numbers="float", samples=(), keeps_lists=False):
    """`numbers` is float, float16, dynamic or int8. The last needs samples of the inputs."""
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if numbers != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if numbers == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if numbers == "int8":
        converter.representative_dataset = lambda: ([np.float32(x[None])] for x in samples)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    if keeps_lists:
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.TFLITE_BUILTINS,
            tf.lite.OpsSet.SELECT_TF_OPS,
        ]
        converter._experimental_lower_tensor_list_ops = False
    path.write_bytes(converter.convert())
    return path
