"""The lines of a callgrind file as tables. A line means something only with those before it."""

import polars as pl

from perfloom.errors import InvalidDataError

# Each kind of name has its own numbers for compression.
_NAME_SPACES = {
    **dict.fromkeys(("fn", "cfn", "jfn", "frfn"), 0),
    **dict.fromkeys(("fl", "fi", "fe", "cfi", "cfl", "jfi"), 1),
    **dict.fromkeys(("ob", "cob"), 2),
}
_OTHER_KEYS = ("calls", "jump", "jcnd", "rec")
_APPENDED = "==== NEW PROFILING FILE"  # Xdebug's line before each run that it adds to a file
_EMPTY = 0  # the place of the empty name

_line, _key, _text, _named = pl.col("line"), pl.col("key"), pl.col("text"), pl.col("named")


def split(text: str, first_line: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Headers (`key: text`), specifications (`key=text`) and cost lines, each with its line's `number`."""
    lines = (
        pl.DataFrame({"line": [text]})
        .select(_line.str.split("\n").explode().str.strip_chars())
        .with_row_index("number", offset=first_line)
        .filter((_line != "") & ~_line.str.starts_with("#") & ~_line.str.starts_with(_APPENDED))
    )
    is_cost = lines["line"].str.contains(r"^[-+*0-9]")
    others = (
        lines.filter(~is_cost)
        .with_columns(key=_line.str.extract(r"^[A-Za-z_]+[:=]", 0))
        .with_columns(
            key=_key.str.head(-1),
            text=_line.str.slice(_key.str.len_chars()).str.strip_chars_start(),
            is_header=_key.str.ends_with(":"),
        )
    )
    known = (pl.col("is_header") | _key.is_in([*_NAME_SPACES, *_OTHER_KEYS])).fill_null(False)
    refuse(others.filter(~known), "is not a line of the callgrind format")
    columns = ("number", "key", "text")
    specifications = others.filter(~pl.col("is_header")).select(columns)
    return others.filter("is_header").select(columns), specifications, lines.filter(is_cost)


def refuse(rows: pl.DataFrame, cause: str) -> None:
    if rows.height:
        raise InvalidDataError(f"line {rows['number'][0]} {cause}")


def number_names(specifications: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """The distinct names, the first being empty, and the specifications with each one's place as `named`.

    `(7) main` gives a name an alias, and `(7)` then stands for it.
    """
    alias, space = pl.col("alias"), _key.replace_strict(_NAME_SPACES, default=None)
    table = specifications.with_columns(alias=_text.str.extract(r"^\(\d+\)", 0), space=space)
    given = table.select(
        _text.str.slice(alias.str.len_chars().fill_null(0)).str.strip_chars_start()
    ).to_series()
    names = pl.concat([pl.Series("text", [""]), given.filter(table["space"].is_not_null())])
    names = names.unique(maintain_order=True)
    stated = pl.when((_named != _EMPTY) | alias.is_null()).then(_named)
    table = table.with_columns(named=given.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int32))
    table = table.with_columns(
        named=pl.when(alias.is_null()).then(_named).otherwise(stated.forward_fill().over("space", "alias"))
    )
    # Callgrind defines the alias of an empty file name with nothing after it.
    refuse(table.filter(_named.is_null(), space=0), "refers to a function that is not defined")
    return names, table.select("number", "key", "text", _named.fill_null(_EMPTY))


def states(specifications: pl.DataFrame) -> pl.DataFrame:
    """At each `fn=` and `calls=`: the function's `name`, `file` and `module`, and those of the callee."""

    def latest(*keys: str) -> pl.Expr:
        return pl.when(_key.is_in(keys)).then(_named).forward_fill()

    def of_function(value: pl.Expr) -> pl.Expr:
        return pl.when(_key == "fn").then(value.fill_null(_EMPTY)).forward_fill()

    def of_call(*keys: str) -> pl.Expr:
        """These hold for one call only."""
        ended = _key.is_in(["calls", "fn"]).shift(fill_value=False)
        held = pl.when(_key.is_in(keys)).then(_named).when(ended).then(_EMPTY).forward_fill()
        return pl.when(held != _EMPTY).then(held)

    file = of_function(pl.coalesce(latest("fl"), latest("fi", "fe")))
    inlined_from = (
        pl.when(_key == "fn").then(file).when(_key.is_in(["fl", "fi", "fe"])).then(_named).forward_fill()
    )
    return specifications.select(
        "number",
        "key",
        "text",
        name=latest("fn"),
        file=file,
        module=of_function(latest("ob")),
        called_name=latest("cfn"),
        called_file=pl.coalesce(of_call("cfi", "cfl"), inlined_from),
        called_module=pl.coalesce(of_call("cob"), latest("ob"), _EMPTY),
    ).filter(_key.is_in(["fn", "calls"]))


def costs(lines: pl.DataFrame, positions: int, events: list[str]) -> pl.DataFrame:
    """Replaces `line` by a column for each event. Zeros at the end of a line may be left out."""
    if lines["line"].str.contains("\t|  ").any():
        lines = lines.with_columns(_line.str.replace_all(r"\s+", " "))
    words = lines["line"].str.splitn(" ", positions + len(events) + 1).struct.unnest()
    refuse(lines.filter(words.to_series(-1).is_not_null()), f"has more costs than the {len(events)} event(s)")
    columns = [
        numbers(words.to_series(positions + at).fill_null("0"), lines).alias(name)
        for at, name in enumerate(events)
    ]
    return lines.drop("line").with_columns(columns)


def numbers(words: pl.Series, lines: pl.DataFrame) -> pl.Series:
    values = words.cast(pl.Float64, strict=False)
    if values.has_nulls():
        hexadecimal = words.str.extract(r"^0x([0-9a-fA-F]+)$").str.to_integer(base=16, strict=False)
        values = values.fill_null(hexadecimal.cast(pl.Float64))
    refuse(lines.filter(~values.is_finite().fill_null(False)), "has a cost that is not a number")
    return values
