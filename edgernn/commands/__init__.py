"""The public functions, one for each command. Each returns what `--json` prints."""

from typing import Any

Report = dict[str, Any]
