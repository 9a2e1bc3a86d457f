import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfloom.errors import InputError
from perfloom.openmp.frontend import (
    Flags,
    Kind,
    Polynomial,
    accesses,
    loop_header,
    nests,
    parse,
    perfect_nest,
    polynomial,
    select_nest,
)
from perfloom.openmp.frontend.symbolic import operate


def nest_of(text, name="k.c", **flags):
    return select_nest(parse(name, Flags(**flags), text=text))


def in_function(body, name="k.c"):
    return nest_of(f"void f(int n, int m, double *a, double b[n][m], int *p) {{ int i, j;\n{body}\n}}", name)


def uses(nest):
    return [(it.node.text, str(it.use)) for it in accesses(nest) if it.path]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("i = 0; i < n; i++", "0 | n | 1"),
        ("int k = 1; k <= n - 2; k += 2", "1 | n - 1 | 2"),
        ("i = n - 1; i >= 0; --i", "n - 1 | -1 | -1"),
        ("i = 0; n * m > i; i = i + m", "0 | m * n | m"),
        ("i = p[0]; i != p[1]; i++", "p[0] | p[1] | 1"),
        ("i = 0; i < (n < m ? n : m); i++", "0 | (n < m ? n : m) | 1"),
        ("i = 1; i < n; i *= 2", None),
        ("; i < n; i++", None),
        (";;", None),
        ("i = 0, j = 0; i < n; i++", None),
    ],
)
def test_headers(header, expected):
    loop = in_function(f"for ({header}) a[0] = 1;")
    found = loop_header(loop)
    assert len(loop.children) == 4
    assert (found and f"{found.start} | {found.stop} | {found.step}") == expected


@given(st.integers(-9, 9), st.integers(-9, 9), st.integers(-4, 4).filter(bool))
def test_trips_are_those_of_range(start, stop, step):
    test = "<" if step > 0 else ">"
    trips = loop_header(in_function(f"for (i = {start}; i {test} {stop}; i += {step});")).trips
    assert max(trips.constant, 0) == len(range(start, stop, step))


def test_absent_parts_keep_their_places():
    loop = in_function("for (/* ; */ ; i < n; ) i++;")
    assert [it.kind for it in loop.children] == ["empty", "binary", "empty", "unary"]


def test_size_macros_stay_symbols_in_bounds_and_extents():
    text = """#define M (20)
    #define LAST(x) ((x) - 1)
    typedef float Row[M + 2];
    void f(Row a[N], double (*b)[2 * N]) { for (int i = 0; i < LAST(N * M); i++) a[i][0] = b[i][0]; }"""
    loop = nest_of(text, defines=["N=20"])
    stop = loop_header(loop).stop
    assert (str(stop), stop.with_macro_values()) == ("M * N - 1", 399)
    extents = [[it and str(polynomial(it)) for it in each.extents] for each in loop.function.parameters]
    assert extents == [["N", "M + 2"], [None, "2 * N"]]
    assert loop.children[1].text == "i < LAST(N * M)"


def test_accesses_have_their_use_and_affine_subscripts():
    loop = in_function("for (i = 0; i < n; i++) { int k = i * m + 1; b[i][k] += a[p[i]]; *(a + i - 1) = 0; }")
    assert uses(loop) == [
        ("b[i][k]", "update"),
        ("a[p[i]]", "read"),
        ("p[i]", "read"),
        ("*(a + i - 1)", "write"),
    ]
    matrix, gathered, _, shifted = (it for it in accesses(loop) if it.path)
    assert str(matrix.subscripts[1].coefficient(loop_header(loop).variable)) == "m"
    assert [it.through_pointer for it in matrix.indices] == [True, False]
    assert (gathered.subscripts, str(shifted.subscripts[0]), shifted.base.name) == ((None,), "i - 1", "a")


def test_a_variable_is_not_replaced_once_its_operand_may_have_changed():
    loop = in_function("for (i = 0; i < n; i++) { int k = j; j++; a[k] = 0; }")
    assert [str(it.subscripts[0]) for it in accesses(loop) if it.path] == ["k"]


def test_cpp_references_members_and_vectors():
    text = """namespace std { template <class T> struct vector { T &operator[](long); long size() const; }; }
    void change(double &); void look(const double &);
    struct Grid { int n; std::vector<double> v; struct { double x[3]; } *cells;
      void f() { for (int i = 0; i < v.size(); i++) {
        change(v[i]); look(v[n]); if (int k = i; k) cells[i].x[1] = 2; } } };"""
    loop = nest_of(text, "k.cpp")
    assert uses(loop) == [("v[i]", "address"), ("v[n]", "read"), ("cells[i].x[1]", "write")]
    assert str(loop_header(loop).stop) == "v.size()"
    assert [len(it.children) for it in loop.walk() if it.kind == Kind.IF] == [2]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_pragmas_are_those_that_the_preprocessor_keeps(newline):
    text = """\ufeff#define DEPTH 2
    #define OMP(x) _Pragma(#x)
    void f(int n, double a[n][n], double s) {
    #if 0
    #pragma omp simd
    #endif
    /* #pragma omp single */
    #pragma omp target update to(s)
      #  pragma omp target teams distribute parallel for collapse(DEPTH) /* é */ \\
         map(always, to: a[0:n][0:n]), reduction(+ : s) // why
      for (int i = 0; i < n; i++) { for (int j = 0; j < n; j++) s += a[i][j]; }
      OMP(omp parallel for ordered schedule(static, 4))
      for (int i = 0; i < n; i++) s++;
      _Pragma("omp simd") for (int i = 0; i < n; i++) s++ ;
    }""".replace("\n", newline)
    unit = parse("k.c", text=text)
    first, second, third = nests(unit.function("f"))
    (directive,) = first.pragmas
    assert " ".join(directive.construct) == "target teams distribute parallel for"
    assert (directive.line, directive.number("collapse", unit.macros), len(perfect_nest(first))) == (9, 2, 2)
    assert [(it.modifiers, it.items) for it in directive.clauses[1:]] == [
        (("always", "to"), ("a[0:n][0:n]",)),
        (("+",), ("s",)),
    ]
    written = unit.source[directive.start : directive.end]
    assert written.startswith(b"#  pragma") and written.endswith(b"(+ : s)")
    assert second.directive.text == "omp parallel for ordered schedule(static,4)"
    assert second.directive.construct == ("parallel", "for")
    assert (third.directive.construct, third.text) == (("simd",), "for (int i = 0; i < n; i++) s++ ;")
    assert select_nest(unit, line=12) is second


def test_system_headers_and_called_functions(tmp_path):
    (tmp_path / "own.h").write_text("static int twice(int x) { return 2 * x; }\nstatic void unused() {}")
    text = """#include <omp.h>\n#include <math.h>\n#include <stdio.h>\n#include "own.h"
    void f(double *a) { for (size_t i = 0; i < 9; i++) a[i] = sqrt(twice(i)); }"""
    unit = parse(tmp_path / "k.c", text=text)
    calls = [(it.name, it.callee) for it in unit.functions[0].body.walk() if it.kind == Kind.CALL]
    assert calls == [("sqrt", None), ("twice", unit.functions[1])]
    assert len(unit.functions) == 2


def test_a_compile_error_is_clangs_diagnostic():
    with pytest.raises(InputError, match=r"^k\.c:2:3: error: use of undeclared identifier 'x'$"):
        parse("k.c", text="void f() {\n  x = 1; }")
    with pytest.raises(InputError, match=r"'gone\.h' file not found; name its folder with -I"):
        parse("k.c", text='#include "gone.h"')


def test_flags_come_from_the_compilation_database_and_the_users_win(tmp_path):
    for folder in ("build", "the headers"):
        (tmp_path / folder).mkdir()
    (tmp_path / "the headers" / "k.h").write_text("#define TOTAL (N + M)")
    (tmp_path / "k.c").write_text('#include "k.h"\nvoid f() { for (int i = 0; i < TOTAL; i++); }')
    command = "cc -I '../the headers' -DN=3 -D M=4 -fopenmp -c ../k.c"
    database = tmp_path / "build" / "compile_commands.json"
    database.write_text(
        json.dumps([{"directory": str(database.parent), "file": "../k.c", "command": command}])
    )
    for defines, total in (((), 7), (("N=10",), 14)):
        loop = select_nest(parse(tmp_path / "k.c", Flags(defines=defines)))
        assert loop_header(loop).stop.with_macro_values() == total
    database.write_text("[{}]")
    with pytest.raises(InputError, match="is no compilation database"):
        parse(tmp_path / "k.c")


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("clang -Xclang -include-pch -Xclang p.pch -Xclang -include -Xclang p.h", ["-includep.h"]),
        ("gcc -Wp,-DA=1,-UB -MF -Dx.d -o -Ix.o @more.rsp", ["-DA=1", "-UB", "-DC=a b"]),
        ("nvcc --std=c++17 -isystem=/no/where", ["-std=c++17", "-isystem/no/where"]),
        ("/usr/bin/g++-12 -I", ["-std=gnu++17"]),
        ("g++ -x c", []),
        ("/usr/bin/ccache distcc g++", ["-std=gnu++17"]),
        ("cc --include p.h --define-macro=A=1 --std c99", ["-includep.h", "-DA=1", "-std=c99"]),
    ],
)
def test_flags_as_the_compilers_take_them(tmp_path, command, flags):
    (tmp_path / "more.rsp").write_text("'-DC=a b'\n")
    entry = {"directory": ".", "file": "k.c", "command": command}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]), encoding="utf-16")
    assert Flags().arguments(tmp_path / "k.c") == flags


def test_a_missing_folder_of_headers_is_not_looked_for_in_our_working_folder(tmp_path):
    entry = {"directory": str(tmp_path), "file": "k.c", "command": "cc -Igone"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    assert Flags().arguments(tmp_path / "k.c") == [f"-I{tmp_path / 'gone'}"]


def test_a_directive_may_be_spelled_with_underscores():
    text = "int x;\n#pragma omp declare_target(x)\nvoid f() {\n#pragma omp target_enter_data map(to: x)\n}"
    found = [(it.construct, it.stands_alone, it.clauses[0].items) for it in parse("k.c", text=text).pragmas]
    assert found == [(("declare", "target"), True, ("x",)), (("target", "enter", "data"), True, ("x",))]


def test_a_response_file_that_names_itself_is_refused(tmp_path):
    (tmp_path / "a").write_text("@a")
    (tmp_path / "compile_commands.json").write_text('[{"directory": ".", "file": "k.c", "command": "cc @a"}]')
    with pytest.raises(InputError, match="more than 100 response files"):
        Flags().arguments(tmp_path / "k.c")


@pytest.mark.parametrize("doubled", ["x x", "x ## x"])
def test_macros_that_double_in_a_pragma_are_refused(doubled):
    chain = "".join(f"#define M{n}(x) M{n + 1}({doubled})\n" for n in range(60))
    with pytest.raises(InputError, match="expand to more than 100,000 tokens"):
        parse("k.c", text=f"{chain}#pragma omp parallel if(M0(a))\n")


def test_an_empty_argument_is_pasted():
    text = "#define JOIN(a, b) a ## b\n#pragma omp threadprivate(JOIN(, x), JOIN(y, ))\n"
    assert parse("k.c", text=text).pragmas[0].clauses[0].items == ("x", "y")


def test_nesting_that_overflows_clangs_stack_is_refused():
    with pytest.raises(InputError, match="more deeply than clang can follow"):
        parse("k.c", text="int f(int a) { return " + "!" * 200_000 + "a; }")


@pytest.mark.parametrize(
    "header",
    [
        "#define DEEP " + "!" * 200_000,
        "#define A(x) x x x x x x x x\n#define DEEP A(A(A(A(A(A(!))))))",
        "#define DEEP\nint g(int a) { return " + "!" * 200_000 + "a; }",
    ],
    ids=["macro", "macros", "function"],
)
def test_so_is_nesting_out_of_macros_and_headers(tmp_path, header):
    (tmp_path / "k.h").write_text(header + "\n")
    (tmp_path / "k.c").write_text('#include "k.h"\nint f(int a) { return DEEP a; }')
    with pytest.raises(InputError, match="more deeply than clang can follow"):
        parse(tmp_path / "k.c")


def test_a_source_without_end_is_refused():
    with pytest.raises(InputError, match="at most 64 MiB"):
        parse("/dev/zero")


def test_a_long_expression_needs_no_recursion():
    loop = in_function("for (i = 0; i < n; i++) a[i] = " + " + ".join(["a[i]"] * 1200) + ";")
    assert len(uses(loop)) == 1201


@given(st.lists(st.integers(-20, 20), min_size=3, max_size=3))
def test_polynomials_evaluate_as_the_expression_does(numbers):
    x, y, z = map(Polynomial.of, "xyz")
    a, b, c = numbers
    value = (x + y * 2) * (x - z) - operate("/", x * y, Polynomial.of(7))
    expected = (a + 2 * b) * (a - c) - int(a * b / 7)
    given_values = dict(zip("xyz", numbers, strict=True))
    assert value.evaluate(given_values.get) == value.substitute(given_values).constant == expected
