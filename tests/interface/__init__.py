"""The public interface as lines of text. What `released/` holds must stay true in every later version."""

import os
from pathlib import Path


def hold_to_release(name, lines):
    """Additions are deliberate too: `PERFLOOM_PIN=1 pytest tests/interface` records them."""
    file = Path(__file__).with_name("released") / f"{name}.txt"
    present, released = set(lines), set(file.read_text().splitlines() if file.exists() else ())
    assert sorted(released - present) == [], "programs written against a release would break"
    if os.environ.get("PERFLOOM_PIN"):
        file.write_text("".join(f"{line}\n" for line in sorted(present)))
    else:
        assert sorted(present - released) == [], hold_to_release.__doc__
