def unlabelled_inputs(d, n):
    return d
