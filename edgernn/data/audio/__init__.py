"""Audio files, folders of labelled clips, and background speech and noise."""
