"""A model that takes features of audio: its front end's file, its calibration and its inputs."""
