"""What edgernn saves, and must open in every later release. docs/export-folder.md lists it."""
