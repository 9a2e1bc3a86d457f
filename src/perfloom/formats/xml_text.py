"""XML as a stream of events, so that neither its size nor its depth matters."""

import itertools
from collections.abc import Callable
from typing import NoReturn

from perfloom.errors import InvalidDataError

# Expat goes through an element's declared attributes each time that it meets one.
_MOST_DECLARED_ATTRIBUTES = 1000


def parse_xml(
    utf8: bytes,
    start: Callable[[str, dict[str, str]], object],
    end: Callable[[str], object],
    text: Callable[[str], object] | None = None,
) -> None:
    """A handler may index attributes and convert them freely: a failure is reported with its line.

    A document type adds nothing to the text: no entity, no default value and no other file.
    """
    from xml.parsers import expat

    declared = itertools.count(1)

    def count_attribute(*_: object) -> None:
        if next(declared) > _MOST_DECLARED_ATTRIBUTES:
            raise InvalidDataError(f"the XML declares more than {_MOST_DECLARED_ATTRIBUTES:,} attributes")

    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = text
    parser.EntityDeclHandler = _refuse_entity
    parser.AttlistDeclHandler = count_attribute
    declaration = max(utf8.find(b"<?xml", 0, 2**16), 0)
    skipped = utf8.count(b"\n", 0, declaration)
    try:
        parser.Parse(utf8[declaration:], True)
    except InvalidDataError:
        raise
    except expat.ExpatError as error:
        cause = f"the XML is cut short or damaged ({expat.ErrorString(error.code)})"
    except KeyError as error:
        cause = f"an element lacks {error}"
    except (ValueError, OverflowError):
        cause = "an element has a malformed number"
    else:
        return
    raise InvalidDataError(f"line {parser.CurrentLineNumber + skipped}: {cause}")


def _refuse_entity(*_: object) -> NoReturn:
    raise InvalidDataError("the XML declares entities, which no profiler does; they are not expanded")
