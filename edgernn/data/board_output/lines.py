"""Cut a board's bytes into lines of text, whichever line ends it uses."""

import re

LONGEST_LINE = 1 << 16  # bytes
DAMAGE = "\N{REPLACEMENT CHARACTER}"  # a line that holds this is not read
COLOUR_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f]"
CONTROL_IN_NUMBER = re.compile(rf"(?<=[\d.]){CONTROL}+(?=[\d.])")


class LineCutter:
    """What it gives does not depend on the sizes of the blocks that it is fed."""

    def __init__(self) -> None:
        self._pending = b""
        self._feeds = self._returns = 0  # LF and CR since the last text

    def feed(self, data: bytes) -> list[str]:
        """The lines that have ended. Any run of empty lines is one, given when text follows it."""
        lines = []
        for text, ends in re.findall(rb"([^\r\n]*)([\r\n]*)", data):
            if text:
                # LF, CR, CR LF, LF CR and CR CR LF each end one line.
                if (self._feeds or self._returns) > 1:
                    lines.append("")
                self._feeds = self._returns = 0
                self._pending = (self._pending + text)[: LONGEST_LINE + 1]
            if ends and self._pending:
                lines.append(self.unfinished)
                self._pending = b""
            self._feeds += ends.count(b"\n")
            self._returns += ends.count(b"\r")
        return lines

    @property
    def unfinished(self) -> str:
        """The line that is under way, without colours, NULs and other control characters."""
        text = COLOUR_CODE.sub("", self._pending.decode(errors="replace"))
        text = re.sub(CONTROL, "", CONTROL_IN_NUMBER.sub(DAMAGE, text)).strip(" \t\ufeff")
        text = re.sub(f"{DAMAGE}(?=[CF]\\b)", "\N{DEGREE SIGN}", text)  # as Latin-1 has it
        text = text.replace("\N{MINUS SIGN}", "-")
        return text + DAMAGE if len(self._pending) > LONGEST_LINE else text
