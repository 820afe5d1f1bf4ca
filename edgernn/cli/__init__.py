"""The command line: options in, one call of a public function, and its report out."""
