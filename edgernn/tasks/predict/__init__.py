"""Estimate some columns at every row from the others: a virtual sensor."""
