"""Instruction counts of bare recurrent layers, beside other libraries'. `make bench` runs it."""
