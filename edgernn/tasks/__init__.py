"""A package for each job that edgernn trains a network for."""
