import shutil
import tarfile
import tomllib
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import ROOT, need_program
from tests.support.command_samples import BY_EXTRA, CORE, OPTIMIZE
from tests.support.cuda import FAULTS, nvcc
from tests.support.model_server import scripted

pytestmark = pytest.mark.installs

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = [name for name in PROJECT["project"]["optional-dependencies"] if name != "all"]
REPORT = "perfloom report trace -o {out}/report.html"
ON_DASK = """
import distributed, perfloom.cli.main as cli
with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
    raise SystemExit(cli.run(["trace", "comm", "run0.prv", "--scheduler", cluster.scheduler_address]))
"""


def commands(lines):
    return [f"perfloom {line}" for line in lines]


def uses(extra, inputs, stack):
    """Commands that lead up to one which needs the extra."""
    if extra == "pandas":
        return ["python -c \"import perfloom; perfloom.read('stacks.folded').to_pandas()\""]
    if extra == "dask":
        return [f"python -c '{ON_DASK}'"]
    if extra == "gpu":
        server = stack.enter_context(scripted("No idea."))
        return commands([f"{OPTIMIZE} --hint slow --rounds 1 --endpoint {server.url}"])
    if extra == "cuda":
        nvcc("-arch=sm_80", "-lineinfo", "-c", FAULTS, "-o", "faults.o", cwd=inputs)
        return commands(["gpu diagnose faults.o"])
    if extra == "ncu":
        home, sample = (
            Path(need_program("ncu")).resolve().parent,
            "extras/samples/*/transposeCoalesced.ncu-rep",
        )
        shutil.copy([*home.glob(sample), *home.parent.glob(f"*/{sample}")][0], inputs / "kernels.ncu-rep")
        return commands(["gpu diagnose kernels.ncu-rep"])
    if extra == "colocate":
        return commands([*BY_EXTRA[extra], "colocate evaluate --jobs jobs.csv --pairs pairs.csv"])
    if extra == "openmp":
        return commands(
            [*BY_EXTRA[extra], "omp train {out}/times.csv --sources {out}/times_sources --steps 2 -o {out}/m"]
        )
    return commands(BY_EXTRA[extra])


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_the_wheel_holds_the_package_and_its_compiled_modules(wheel_for, python, clone):
    with zipfile.ZipFile(wheel_for(python)) as wheel:
        names = {name for name in wheel.namelist() if not name.endswith("/")}
    compiled = {name for name in names if name.endswith(".so")}
    about = {name for name in names if ".dist-info/" in name}
    assert names - compiled - about == files_under(clone / "src")
    modules = {f"perfloom/_native/{path.stem}" for path in clone.glob("native/*.cpp")}
    assert {name.partition(".")[0] for name in compiled} == modules
    assert any(name.endswith("/LICENSE") for name in about)


def test_the_sdist_holds_only_what_builds_a_wheel(sdist):
    with tarfile.open(sdist) as archive:
        top = {Path(name).parts[1] for name in archive.getnames()}
    assert top == {
        ".gitignore",
        "CMakeLists.txt",
        "LICENSE",
        "PKG-INFO",
        "README.md",
        "native",
        "pyproject.toml",
        "src",
    }


def test_the_wheel_runs_the_core_and_names_each_missing_extra(environment, wheel_for, python, inputs):
    environment.install(wheel_for(python))
    environment.check(*commands(CORE))
    assert "load-imbalance" in environment.run("perfloom report trace --json").stdout
    for extra in EXTRAS:
        with ExitStack() as stack:
            # A cluster cannot even be started without Dask.
            lines = (
                ["perfloom trace comm trace --scheduler x"] if extra == "dask" else uses(extra, inputs, stack)
            )
            done = next(each for each in map(environment.run, lines) if each.returncode)
        said = done.stderr.splitlines()
        assert "pip install" in said[-1] and extra in said[-1], done.stderr
        assert extra == "pandas" or (done.returncode, len(said)) == (2, 1), done.stderr


def test_the_sdist_installs(environment, sdist):
    environment.install("--no-cache-dir", sdist)
    environment.check(REPORT)


def test_git_installs_with_the_newest_dependencies(environment, clone):
    environment.install(f"git+{clone.as_uri()}", pinned=False)
    environment.check(*commands(CORE))


def test_the_lower_bounds_are_enough(first_environment, sdist, inputs):
    # Old releases of PyTorch come only with gigabytes of CUDA.
    extras = [extra for extra in EXTRAS if extra != "openmp"]
    wanted = [*PROJECT["build-system"]["requires"], *PROJECT["project"]["dependencies"]]
    wanted += [each for extra in extras for each in PROJECT["project"]["optional-dependencies"][extra]]
    first_environment.install(*(each.replace(">=", "==") for each in wanted), pinned=False)
    first_environment.install("--no-build-isolation", "--no-cache-dir", sdist, pinned=False)
    first_environment.check(*commands(CORE))
    for extra in extras:
        with ExitStack() as stack:
            first_environment.check(*uses(extra, inputs, stack))


@pytest.mark.parametrize("extra", EXTRAS)
def test_an_extra_works_alone(environment, wheel_for, python, inputs, extra):
    environment.install(f"{wheel_for(python)}[{extra}]")
    with ExitStack() as stack:
        environment.check(*uses(extra, inputs, stack))


def test_all_asks_for_every_free_extra(first_environment, wheel_for, python):
    pins = ROOT / "requirements-dev.txt"
    plan = first_environment.pip("install", "--dry-run", "--constraint", pins, f"{wheel_for(python)}[all]")
    chosen = plan.splitlines()[-1].lower().replace("_", "-")
    for extra in EXTRAS:
        for requirement in PROJECT["project"]["optional-dependencies"][extra]:
            assert (f" {requirement.partition('>')[0]}-" in chosen) == (extra not in ("cuda", "ncu")), (
                requirement
            )
