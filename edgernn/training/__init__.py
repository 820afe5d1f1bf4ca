"""Training with Keras. Nothing outside this package imports TensorFlow."""
