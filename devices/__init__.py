"""Board descriptions, and the C that turns an export into test firmware. No Python lives here."""
