"""On a table whose times follow a law that is written here, and that the analytic model does not hold."""

import csv
import gzip

import numpy as np
import polars as pl
import pytest

from perfloom import openmp
from perfloom.openmp.scores import score
from tests.support import DATA, need_module

# Name: the loop's body, and microseconds for an iteration on the CPU and on the GPU.
KERNELS = {
    "scale": ("a[i] = 2 * b[i];", 4e-4, 3e-5),
    "add": ("a[i] = b[i] + c[i];", 6e-4, 4e-5),
    "blend": ("a[i] = b[i] > 0 ? b[i] * c[i] : c[i];", 3e-3, 1e-5),
}
DIRECTIVES = {"cpu": "parallel for", "gpu_mem": "target teams distribute parallel for"}
SIZES = np.geomspace(1e4, 1e8, 24).astype(int)


def law(name, variant, n):
    _, cpu, gpu = KERNELS[name]
    return 20 + cpu * n * (3 if n > 2e6 else 1) if variant == "cpu" else 500 + (gpu + 1e-3) * n


def write_table(path, names=KERNELS, sizes=SIZES, factor=1):
    rows = [
        (name, f"{name}/{name}_{variant}.c", name, variant, 16, f"N={n}", factor * law(name, variant, n))
        for name in names
        for n in sizes
        for variant in DIRECTIVES
    ]
    columns = ["app", "source_file", "function", "variant", "threads", "sizes", "runtime_us"]
    pl.DataFrame(rows, columns, orient="row").write_csv(path)
    return path


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    for module in ("clang.cindex", "torch", "safetensors"):
        need_module(module)
    folder = tmp_path_factory.mktemp("sources")
    for name, (body, _, _) in KERNELS.items():
        (folder / name).mkdir()
        for variant, directive in DIRECTIVES.items():
            (folder / name / f"{name}_{variant}.c").write_text(
                f"void {name}(double *a, double *b, double *c) {{\n#pragma omp {directive}\n"
                f"for (long i = 0; i < N; i++) {body} }}"
            )
    write_table(folder / "times.csv")
    return folder


@pytest.fixture(scope="module")
def model(sources):
    openmp.save_model(openmp.train(sources / "times.csv", sources).model, sources / "model")
    return sources / "model"


def ratios(found):
    return (found.rows["predicted_us"] / found.rows["runtime_us"].cast(float)).to_numpy()


def error(found):
    return np.exp(np.median(np.abs(np.log(ratios(found)))))


def test_the_network_learns_what_the_analytic_model_cannot(sources, model, tmp_path):
    between = write_table(tmp_path / "new.csv", sizes=[30_000, 300_000, 30_000_000, 70_000_000])
    analytic = openmp.train(sources / "times.csv", sources, steps=0).model
    assert error(openmp.predict(between, sources, model)) < 1.05
    assert error(openmp.predict(between, sources, analytic)) > 1.15


def test_a_size_that_was_measured_is_recalled(sources, tmp_path):
    table = pl.read_csv(sources / "times.csv")
    odd = pl.when(pl.col("sizes") == f"N={SIZES[5]}").then(1.6).otherwise(1)
    table.with_columns(pl.col("runtime_us") * odd).write_csv(tmp_path / "t.csv")
    openmp.save_model(openmp.train(tmp_path / "t.csv", sources, steps=60).model, tmp_path / "m")
    beside = openmp.predict(write_table(tmp_path / "b.csv", sizes=[SIZES[5] + 1]), sources, tmp_path / "m")
    at = openmp.predict(write_table(tmp_path / "a.csv", sizes=[SIZES[5]]), sources, tmp_path / "m")
    assert np.median(ratios(at)) == pytest.approx(1.6, rel=0.1)
    assert (np.abs(ratios(at) - 1.6) < np.abs(ratios(beside) - 1.6)).all()


def test_predictions_keep_the_rows_and_ignore_their_times(cli, sources, model, tmp_path):
    table = pl.read_csv(sources / "times.csv").reverse()
    tables = (table, table.drop("runtime_us"), table.with_columns(runtime_us=pl.lit("=1+1")))
    outputs = []
    for each in tables:
        each.write_csv(tmp_path / "in.csv")
        arguments = (tmp_path / "in.csv", "--sources", sources, "--model", model, "-o", tmp_path / "out.csv")
        assert cli("omp", "predict", *arguments, "--json").json["count"] == len(table)
        outputs.append(pl.read_csv(tmp_path / "out.csv"))
    assert outputs[0].select(table.columns).equals(table)
    assert all(it["predicted_us"].equals(outputs[0]["predicted_us"]) for it in outputs)
    assert outputs[2]["runtime_us"][0] == "'=1+1"


def test_a_table_as_a_spreadsheet_saves_it(sources, tmp_path):
    clean = openmp.predict(sources / "times.csv", sources, "rtx").rows["predicted_us"]
    header, *rows = csv.reader((sources / "times.csv").read_text().splitlines())
    lines = ["Runs of May", ";".join(header).upper(), *(";".join(it) for it in rows), ";;;;;;"]
    (tmp_path / "t.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-16")))
    assert openmp.predict(tmp_path / "t.gz", sources, "rtx").rows["predicted_us"].equals(clean)


def test_a_few_rows_calibrate_a_model_for_good(cli, sources, tmp_path):
    slow = write_table(tmp_path / "all.csv", ["blend"], factor=4)
    few = write_table(tmp_path / "few.csv", ["blend"], SIZES[::4], factor=4)
    arguments = (few, "--sources", sources, "--base", "wombat-a100", "-o", tmp_path / "m")
    assert "calibration" in cli("omp", "train", *arguments).out
    before, after = (openmp.predict(slow, sources, it) for it in ("wombat-a100", tmp_path / "m"))
    assert error(before) > 2 and error(after) < 1.15
    assert after.rows.equals(openmp.predict(slow, sources, "wombat-a100", calibrate=few).rows)
    assert (
        after.rows["high_us"] / after.rows["low_us"] < before.rows["high_us"] / before.rows["low_us"]
    ).all()


def test_sizes_far_from_training_are_warned_of_and_still_scale(sources, model, tmp_path):
    found = openmp.predict(write_table(tmp_path / "t.csv", sizes=[10**11]), sources, model)
    assert "6 of 6 prediction(s) are for sizes far outside the training range" in found.warnings[0]
    assert (np.abs(np.log(ratios(found))) < np.log(10)).all()


def test_evaluation_has_the_ablation_and_leaves_applications_out(cli, sources):
    found = cli("omp", "evaluate", sources / "times.csv", "--sources", sources, "--steps", 150, "--json").json
    errors = {(it["split"], it["model"], it["measured_rows"]): it["error"] for it in found["rows"]}
    assert [key[1] for key in errors][:6] == ["tree", "edges", "weights", "analytic", "corrected", "full"]
    # Only the weights tell the network a size.
    assert errors["random", "weights", 0] < 2 < errors["random", "tree", 0]
    assert errors["application", "full", 20] < errors["application", "full", 0]
    assert {it["app"] for it in found["applications"]} == set(KERNELS)
    shown = cli("omp", "evaluate", sources / "times.csv", "--sources", sources, "--models", "analytic").out
    assert "analytic alone + 20 rows" in shown


def test_scores_by_hand():
    rows = [
        ("cpu", 10, 40),
        ("gpu_mem", 30, 15),
        ("gpu", 1, 1),
        ("cpu", 8, 4),
        ("gpu_mem", 9, 9),
        ("gpu", 5, 5),
    ]
    frame = pl.DataFrame(rows, ["variant", "measured", "predicted"], orient="row")
    found = score(frame.with_columns(app=0, kernel=0, line=0, sizes=pl.Series([1, 1, 1, 2, 2, 2])))
    expected = {"error": 2**0.5, "regret": 3**0.5, "nrmse_gpu": 7.5 / 29, "nrmse_cpu": 458**0.5 / 2}
    assert found == pytest.approx(expected)


def test_attention_agrees_with_pytorch_geometric():
    torch, geometric = need_module("torch"), need_module("torch_geometric.nn")
    from perfloom.openmp.network.layers import RELATIONS, Attention

    torch.manual_seed(0)
    ours, theirs = Attention(5), geometric.RGATConv(5, 5, RELATIONS, bias=False)
    theirs.weight.data = ours.transform.weight.data.view(RELATIONS, 5, 5).transpose(1, 2)
    theirs.q.data, theirs.k.data = ours.query_and_key.weight.data[:, :, None]
    states, edges = torch.randn(9, 5), torch.randint(9, (3, 40))
    assert torch.allclose(
        ours(states, edges, torch.zeros(40)), theirs(states, edges[:2], edges[2]), atol=1e-5
    )


def test_a_model_of_version_1_still_predicts(sources, tmp_path):
    """It has analytic prices, calibrated with every fourth size of `blend`."""
    table = write_table(tmp_path / "t.csv", ["blend"])
    assert error(openmp.predict(table, sources, DATA / "openmp" / "version1.model")) < 1.1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("runtime_us", "seconds", "lacks the column runtime_us"),
        ("N=10000,", "N=ten,", "line 2: a size is a name and a whole number"),
        ("N=10000,", "N=10.000,", "line 2: a size is a name and a whole number"),
        ("cpu,16", "cpu,1.024", "line 2: threads must be a whole number"),
        ("cpu,16", "fpga,16", "line 2: the variant starts with neither cpu nor gpu"),
        (",24.0", ",", "line 2: runtime_us is missing"),
        (",24.0", "", "line 2: 6 cells under 7 columns"),
        ("scale/", "../scale/", "line 2: the source file must lie within --sources"),
        ("scale/", "/scale/", "line 2: the source file must lie within --sources"),
        ("scale_cpu.c", "gone.c", "gone.c: no such file"),
        (",scale,cpu", ",other,cpu", "defines no function other"),
    ],
)
def test_a_bad_table_is_refused_and_no_model_is_written(cli, sources, tmp_path, old, new, cause):
    (tmp_path / "t.csv").write_text((sources / "times.csv").read_text().replace(old, new, 1))
    assert (
        cause in cli("omp", "train", tmp_path / "t.csv", "--sources", sources, "-o", tmp_path / "m").refusal()
    )
    assert not (tmp_path / "m").exists()


def test_bad_models_and_outputs_are_refused(cli, sources, model, tmp_path):
    def refusal(name, output=tmp_path / "out.csv"):
        return cli(
            "omp", "predict", sources / "times.csv", "--sources", sources, "--model", name, "-o", output
        ).refusal()

    content = model.read_bytes()
    for damaged, cause in (
        (content[:-9], "is cut short"),
        (content[:-9] + b"123456789", "is damaged"),
        (content.replace(b'version\\":1', b'version\\":9'), "of version 9"),
    ):
        (tmp_path / "m").write_bytes(damaged)
        assert cause in refusal(tmp_path / "m")
    assert "no preset: those are summit-v100" in refusal("sumit")
    assert "is an input" in refusal(model, sources / "times.csv")
    assert "is a source file" in refusal(model, sources / "add" / "add_cpu.c")
