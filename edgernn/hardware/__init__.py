"""Everything between an export and a running device: boards, firmware, the serial link, checks."""
