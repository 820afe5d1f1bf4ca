"""Files and a recipe become recordings. Nothing here guesses."""
