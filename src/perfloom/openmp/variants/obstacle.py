"""Why a loop, or one of its variants, is left alone."""

from perfloom.openmp.frontend import Node

_LONGEST_QUOTE = 48


class Obstacle(Exception):
    """Its message is a clause that can follow "left alone:"."""


def quote(node: Node) -> str:
    node = node if node.line else node.parent or node  # a default argument is written elsewhere
    text = " ".join(node.text.split())
    return f"{text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + '...'} (line {node.line})"
