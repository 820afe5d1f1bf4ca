"""Words that are enrolled from a few tries, with no training."""
