"""Names that are not valid UTF-8. Any stray byte is taken as Latin-1."""

# Python keeps such a byte of a file's name or an argument as a surrogate, which JSON and Polars refuse.
_STRAY_BYTES = dict.fromkeys(range(0xD800, 0xE000), 0xFFFD) | {0xDC00 + it: it for it in range(128, 256)}


def valid_text(text: str) -> str:
    return text if text.isascii() else text.translate(_STRAY_BYTES)
