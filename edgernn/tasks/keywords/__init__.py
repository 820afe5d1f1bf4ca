"""Spot spoken keywords in a stream of audio."""
