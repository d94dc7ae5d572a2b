"""Bytes to text: UTF-8, UTF-16, UTF-32 and Windows-1252, with any line ends."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Western text has few accented letters in a row; Cyrillic, Greek and East Asian code pages have little else.
_OTHER_CODE_PAGE = re.compile("[\udc80-\udcff]{5,}")
_AS_WINDOWS = "memkiln-windows-1252"


def encoding_of(head: bytes) -> tuple[str, str]:
    """The codec for a file that starts so, and its error handler."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name, "replace"
    even, odd = head[:64:2].count(0), head[1:64:2].count(0)
    if abs(even - odd) > len(head[:64]) // 4:
        return ("utf-16-be" if even > odd else "utf-16-le"), "replace"
    return "utf-8-sig", _AS_WINDOWS


def is_other_code_page(head: bytes) -> bool:
    if encoding_of(head)[1] != _AS_WINDOWS or b"\0" in head:
        return False
    # A rule of dashes or dots is no word.
    return any(len(set(run)) > 2 for run in _OTHER_CODE_PAGE.findall(head.decode("utf-8", "surrogateescape")))


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Byte by byte, since a log that two programs append to can hold both encodings."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)
