"""Changes that get past a parser's first checks: odd numbers, and words and lines out of place."""

import re

_NUMBERS = [
    *(b"%d" % value for value in (0, 1, -1, 2**16, 10**9, 2**31 - 1, 2**31, 2**32, 2**63 - 1, 2**63, 2**64)),
    *(b"", b"9" * 5000, b"1e308", b"-1e308", b"1e999", b"1e-320", b"nan", b"inf", b"0.5", b"1,5", b"0x10"),
    *("²".encode(), "٣".encode()),  # digits to `str.isdigit` and to `\d`
]
_WORDS = [b"", b" ", b"null", b"[]", b"{}", b'""', b"true", b"\0", b"\xff", b"\\", b"../x", b"a" * 300]
_INTEGERS = [0, 1, 127, 255, 2**15, 2**16 - 1, 2**30, 2**31 - 1, 2**31, 2**32 - 1, 2**62, 2**63, 2**64 - 1]


def mutate(content, chance):
    if not content:
        return chance.choice(_WORDS)
    return chance.choice(_FOR_BINARY if b"\0" in content else _FOR_TEXT)(content, chance)


def _replace_match(pattern, choices, content, chance):
    found = list(re.finditer(pattern, content))
    if not found:
        return _change_byte(content, chance)
    old = chance.choice(found)
    new = chance.choice(choices) if chance.random() < 0.6 else chance.choice(found)[0]
    return content[: old.start()] + new + content[old.end() :]


def _change_number(content, chance):
    return _replace_match(rb"\d+(?:\.\d+)?", _NUMBERS, content, chance)


def _change_word(content, chance):
    return _replace_match(rb'"[^"\n]*"|\[[^][]*\]|\{[^{}]*\}|\w+', _WORDS, content, chance)


def _move_line(content, chance):
    lines = content.splitlines(keepends=True)
    at = chance.randrange(len(lines))
    line = lines.pop(at) if chance.random() < 0.7 else lines[at]
    if chance.random() < 0.6:
        lines.insert(chance.randint(0, len(lines)), line)
    return b"".join(lines)


def _change_integer(content, chance):
    width = chance.choice([2, 4, 8])
    at = chance.randrange(len(content)) // width * width
    value = (chance.choice(_INTEGERS) % 256**width).to_bytes(
        width, chance.choice(["little", "little", "big"])
    )
    return content[:at] + value + content[at + width :]


def _change_byte(content, chance):
    at = chance.randrange(len(content))
    return content[:at] + bytes([chance.choice([0, 1, 255, chance.randrange(256)])]) + content[at + 1 :]


def _cut(content, chance):
    at = chance.randrange(len(content))
    return content[:at] + content[at + chance.choice([1, 8, 64, len(content)]) :]


_FOR_TEXT = [*[_change_number] * 3, *[_change_word] * 2, *[_move_line] * 2, _change_byte, _cut]
_FOR_BINARY = [*[_change_integer] * 3, *[_change_byte] * 3, _change_number, _cut]
