"""A plan as C text, and the files around it. Nothing here decides what runs."""
