from collections import defaultdict

from perfloom.cli.main import root_command
from perfloom.formats.registry import READERS
from perfloom.formats.writing import WRITERS
from tests.interface import hold_to_release


def commands():
    pending = [("perfloom", root_command())]
    for name, command in pending:
        yield name, command
        below = getattr(command, "commands", {})
        # A group's default command has a name that cannot be typed.
        pending += [(f"{name} {word}" if word.isprintable() else name, each) for word, each in below.items()]


def describe(name, command):
    options = [each for each in command.params if each.param_type_name == "option"]
    for place, argument in enumerate(each for each in command.params if each not in options):
        yield f"{name}: argument {place + 1}, {'any number' if argument.nargs < 0 else 'one'}"
    for option in options:
        kind = "flag" if option.is_flag else f"{'repeated ' * option.multiple}{option.type.name.split()[0]}"
        default = "" if option.default is None or option.default is False else f" = {option.default}"
        for word in (*option.opts, *option.secondary_opts):
            yield f"{name} {word}: {kind}{default}"
            yield from (f"{name} {word} {choice}" for choice in getattr(option.type, "choices", ()))
    needed = [each.opts[0] if each in options else "argument" for each in command.params if each.required]
    yield f"{name} needs {', '.join(sorted(needed)) or 'nothing'}"


def test_the_released_commands_and_flags_are_kept():
    hold_to_release("flags", (line for name, command in commands() for line in describe(name, command)))


def test_the_released_formats_are_kept():
    hold_to_release("formats", [*(f"reads {it}" for it in READERS), *(f"writes {it}" for it in WRITERS)])


def test_every_command_has_the_shared_options():
    for name, command in commands():
        if not getattr(command, "commands", None):
            assert {"--json", "-j"} <= {word for each in command.params for word in each.opts}, name


def test_a_letter_stands_for_one_option():
    meanings = defaultdict(set)
    for _, command in commands():
        for option in command.params:
            if len(option.opts) > 1:
                meanings[option.opts[-1]].add(option.opts[-2])
    assert {letter: words for letter, words in meanings.items() if len(words) > 1} == {}
