"""Read a .tflite file."""
