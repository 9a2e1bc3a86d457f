import re

import pytest

from perfloom.names import MPI_PATTERN, STARTUP_PATTERN, short_name


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("int main(int, char**)", "main"),
        ("std::vector<int> const& ns::Grid<double, 3>::cells(std::pair<int, int>) const", "ns::Grid::cells"),
        ("double* bg::Vector<double>::operator()(int)", "bg::Vector::operator()"),
        ("enable_if<is<char>::value, bool>::type std::operator==<char>(S const&)", "std::operator=="),
        ("S& operator<< <char>(S&, char)", "operator<<"),
        ("A& A::operator>>=(int)", "A::operator>>="),
        ("bool operator<(A const&, A const&)", "operator<"),
        ("void (anonymous namespace)::run<1>(int)", "(anonymous)::run"),
        ("MPI_Init()", "MPI_Init"),
        ("saxpy(double*, int) [245f.gpubin]", "saxpy"),
        ("memcpy [libc.so.6]", "memcpy [libc.so.6]"),
        *(
            (name, name)
            for name in ("f (file.py:12)", "<module>", "(outside any region)", "a<b(", "!$omp do @x.f90:5")
        ),
        *((name, name) for name in ("main.(*Server).Run", "<built-in method len>", "Step 3 of solve(x)")),
    ],
)
def test_short_names(name, short):
    assert short_name(name) == short


def test_mpi_calls_are_told_from_users_functions():
    calls = [
        "MPI_Allreduce",
        "PMPI_Send",
        "mpi_waitall_",
        "MPI_BARRIER",
        "MPI_Init()",
        "MPI_Bcast [libmpi.so]",
    ]
    others = ["mpi_halo_exchange", "MPI-1", "my_MPI_Send", "mpi_send_halo", "MPI_HALO"]
    assert [name for name in calls + others if re.match(MPI_PATTERN, name)] == calls
    starting = ["MPI_Init", "PMPI_Init_thread", "mpi_finalize_", "MPI_Init()"]
    assert [
        name for name in [*starting, "MPI_Initialized", "MPI_Finalized"] if re.match(STARTUP_PATTERN, name)
    ] == starting
