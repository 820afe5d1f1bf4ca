"""Audio: files, folders of labelled clips, the log-mel front end and the keyword detector."""
