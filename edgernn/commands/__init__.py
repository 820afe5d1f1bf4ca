"""The public functions, one for each command. Each returns a Record, which `--json` prints."""
