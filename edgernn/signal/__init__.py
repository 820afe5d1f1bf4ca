"""The integer front end and detector in numpy, which the C must equal bit for bit."""
