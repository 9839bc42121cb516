"""Keeps the data's control characters from acting on the user's terminal."""

import logging
import re
import sys

# C0 and C1 controls but the line feed, and the marks that reorder or break the text around them.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Why a result is empty is said each time.
_ABOUT_THE_RESULT = re.compile(r"No \w+ was found")


def harmless(text: str) -> str:
    """Spells control characters as JSON does, so JSON stays valid. Line feeds are kept."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    return harmless(text.replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t"))


def write(text: str) -> None:
    """To standard output: exactly as it is, unless a terminal is there."""
    sys.stdout.write(harmless(text) if sys.stdout.isatty() else text)


def complain(message: str) -> None:
    print(harmless(f"Error: {message}"), file=sys.stderr)


class Notes(logging.Handler):
    """Prints the notes. Where `source` is set, a note on the data comes once for each source."""

    def __init__(self) -> None:
        super().__init__()
        self.source: object = None
        self._given: set[tuple[object, str]] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if self.source is not None and not _ABOUT_THE_RESULT.match(text):
            if (self.source, text) in self._given:
                return
            self._given.add((self.source, text))
        # Looked up each time: the progress line replaces sys.stderr while it shows.
        print(harmless(f"Note: {text}"), file=sys.stderr)


def show_notes(*, quiet: bool) -> Notes:
    notes = Notes()
    logging.getLogger("minerule_sql").addHandler(logging.NullHandler() if quiet else notes)
    return notes
