"""Users' files: arrays, audio and tables, read as people save them."""
