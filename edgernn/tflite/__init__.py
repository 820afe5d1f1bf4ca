"""Integer graphs as TFLite flatbuffers, written without the TensorFlow converter."""
