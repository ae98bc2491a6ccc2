"""inspect, explain, profile, diff and the page."""

import json
import re
from pathlib import Path

import pytest
import torch
from browser import in_browser, needs_chromium
from checksums import resealed
from harness import Function, export, refusal, save_inputs, wick, wick_json
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())
        self.block = nn.Conv2d(8, 8, 3, padding=1)
        self.register_buffer("shift", torch.linspace(1, 2, 16))

    def forward(self, image):
        x = self.stem(image)  # </script><!-- "quoted" \ <img src=x onerror=document.body.remove()> привет 世界
        y = self.block(x)  # the block {{data}}
        z = torch.relu(x + y)  # the sum
        return torch.special.zeta(z * 0.1 + 2, self.shift)  # the exotic one


AWKWARD = '# </script><!-- "quoted" \\ <img src=x onerror=document.body.remove()> привет 世界'


def source_of(comment):
    lines = Path(__file__).read_text(encoding="utf-8").splitlines()
    return next(f"{__file__}:{number}" for number, line in enumerate(lines, 1) if f"  # {comment}" in line)


STEM, BLOCK, SUM, EXOTIC = map(source_of, ["</script>", "the block", "the sum", "the exotic one"])


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    """A folder with net.pt2, its input in0.npy, and its builds cpu.pte, example.pte and stripped.pte."""
    torch.manual_seed(0)
    folder, image = tmp_path_factory.mktemp("net"), torch.randn(1, 3, 16, 16)
    model = export(Net().eval(), [image], folder / "net.pt2")
    save_inputs(folder, [image])
    for name, flags in {"cpu": [], "example": ["--target", "example"], "stripped": ["--strip"]}.items():
        wick("compile", model, "-o", folder / f"{name}.pte", *flags)
    return folder


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """A file that ExecuTorch wrote, which has none of Wick's records."""
    from executorch.exir import to_edge

    program = torch.export.export(Function(lambda x: x.sin() + x), (torch.ones(1),))
    path = tmp_path_factory.mktemp("stock") / "stock.pte"
    path.write_bytes(to_edge(program).to_executorch().buffer)
    return path


def instructions(program):
    return wick_json("inspect", program)["methods"][0]["instructions"]


def step_at(program, source, op):
    return next(row for row in instructions(program) if row["source"] == source and row["op"] == op)


# ---- inspect ----


def test_a_delegate_call_is_followed_by_its_steps_each_with_its_line(net):
    call, *rest = instructions(net / "cpu.pte")
    steps = rest[: call["steps"]]
    assert [step["id"] for step in steps] == [f"0.{index}" for index in range(call["steps"])]
    assert set(call["handles"]) == {handle for step in steps for handle in step["handles"]}
    assert call["source"] == steps[0]["source"] == STEM
    assert {row["source"] for row in rest} <= {STEM, BLOCK, SUM, EXOTIC}
    assert all(row["handles"] and row["trace"] for row in rest)

    fused = next(step for step in steps if {1, 2, 3} <= set(step["handles"]))
    assert AWKWARD in fused["trace"][0]
    assert all(
        any(name in frame for frame in fused["trace"]) for name in ("conv.py", "batchnorm.py", "activation")
    )
    is_pass = [frame.startswith("pass: ") for frame in fused["trace"]]
    assert is_pass == sorted(is_pass) and is_pass[-1]


def test_steps_say_what_they_read(net):
    program = net / "example.pte"
    relu, block = step_at(program, STEM, "relu"), step_at(program, BLOCK, "conv2d")
    assert block["reads"] == [relu["id"]]
    assert step_at(program, SUM, "add")["reads"] == [relu["id"], block["id"]]
    assert block["result_bytes"] == 8 * 16 * 16 * 4


def test_inspect_shows_ports_options_and_a_sound_memory_plan(net):
    report = wick_json("inspect", net / "example.pte")
    [method], [backend] = report["methods"], report["backends"]
    assert report["file_bytes"] == (net / "example.pte").stat().st_size
    assert [(port["name"], port["type"]) for port in method["inputs"]] == [("image", "float32[1, 3, 16, 16]")]
    assert [port["sizes"] for port in method["outputs"]] == [[1, 8, 16, 16]]
    assert (backend["name"], backend["available"]) == ("example", True)
    assert {"key": "fault_step", "type": "int", "default": -1}.items() <= backend["options"][1].items()

    placed = [buffer for buffer in method["memory"]["buffers"] if "offset" in buffer]
    assert len(placed) >= 2
    for a in placed:
        assert a["offset"] + a["bytes"] <= method["memory"]["work_bytes"]
        meeting = [b for b in placed if b is not a and b["first"] < a["last"] and a["first"] < b["last"]]
        assert not [b for b in meeting if a["offset"] <= b["offset"] < a["offset"] + a["bytes"]]

    text = wick("inspect", net / "cpu.pte").stdout
    assert re.search(r"image +float32\[1, 3, 16, 16\]", text)
    assert re.search(r"threads +int", text)


def test_inspect_shows_dynamic_sizes_and_scalars(tmp_path):
    length = torch.export.Dim("length", min=2, max=9)
    example, shapes = [torch.ones(4, 2), torch.ones(4), 3], [{0: length}, {0: length}, None]
    model = export(lambda x, y, n: (x.T * y * n, x.shape[0] / 2), example, tmp_path / "model.pt2", shapes)
    [method] = wick_json("inspect", model)["methods"]
    assert [port["type"] for port in method["inputs"]] == [
        "float32[2..9, 2]",
        "float32[inputs_0.shape[0]]",
        "int = 3",
    ]
    assert [port["type"] for port in method["outputs"]] == ["float32[2, 9] as planned; it varies", "float"]


def test_one_instruction_with_its_whole_trace(net):
    step = step_at(net / "example.pte", BLOCK, "conv2d")
    text = wick("inspect", net / "example.pte", "--instruction", step["id"]).stdout
    assert text.endswith("".join(f"  {frame}\n" for frame in step["trace"]))
    assert STEM not in text
    assert "no instruction 99" in refusal("inspect", net / "example.pte", "--instruction", 99)
    assert "no handle 99" in refusal("inspect", net / "example.pte", "--handle", 99)
    assert "no method 'decode'" in refusal("inspect", net / "example.pte", "--method", "decode")


def test_a_twin_decodes_the_handle_in_a_stripped_files_error(tmp_path):
    class LookUp(nn.Module):
        def forward(self, table, index):
            return table[index + 1]  # the look-up

    inputs = [torch.ones(3), torch.tensor([5])]
    model = export(LookUp(), inputs, tmp_path / "model.pt2")
    wick("compile", model, "-o", tmp_path / "twin.pte")
    wick("compile", model, "-o", tmp_path / "shipped.pte", "--strip")
    assert {row["source"] for row in instructions(tmp_path / "shipped.pte")} == {"-"}
    [handle] = re.findall(
        r"handle (\d+)", refusal("run", tmp_path / "shipped.pte", *save_inputs(tmp_path, inputs))
    )
    text = wick("inspect", tmp_path / "twin.pte", "--handle", handle).stdout
    assert source_of("the look-up") in text
    assert "aten::index" in text


def test_a_stock_file_has_no_lines(stock):
    assert [(row["op"], row["handles"], row["source"], row["trace"]) for row in instructions(stock)] == [
        ("aten::sin.out", [], "-", []),
        ("aten::add.out", [], "-", []),
    ]
    assert [line["source"] for line in wick_json("profile", stock, 1, "--seconds", 0)["lines"]] == ["-"]
    assert wick_json("diff", stock, stock, 1)["outputs"][0]["max_error"] == 0


def test_text_that_is_not_utf8_or_not_printable_stays_harmless(net, tmp_path):
    (tmp_path / "odd.pte").write_bytes(
        resealed((net / "cpu.pte").read_bytes().replace(b"the block", b"\xff\x1b[2Jlock"))
    )
    [method] = wick_json("inspect", tmp_path / "odd.pte")["methods"]
    assert any("\ufffd\x1b[2Jlock" in node["text"] for node in method["nodes"])
    assert "\ufffd [2Jlock" in wick("inspect", tmp_path / "odd.pte", "--handle", 4).stdout


# ---- explain ----


def test_explain_lists_refusals_from_the_file_alone(net, tmp_path):
    report = wick_json("explain", net / "example.pte")
    assert report == wick_json("explain", net / "net.pt2", "--target", "example")
    assert report["delegated"] == 7
    assert [(row["node"], row["source"]) for row in report["rejected"]] == [("special_zeta", EXOTIC)]
    assert [(row["name"], row["bytes"]) for row in report["constants"]] == [("shift", 64)]

    text = wick("explain", net / "example.pte").stdout
    assert "reference kernel" in text
    assert all(row["reason"] in text and row["source"] in text for row in report["rejected"])
    assert wick("explain", net / "example.pte", "-o", tmp_path / "why.txt").stdout == ""
    assert (tmp_path / "why.txt").read_text() == text
    assert "would overwrite" in refusal("explain", net / "cpu.pte", "-o", net / "cpu.pte")
    assert re.search(r"special_zeta .* - +cpu ", wick("explain", net / "stripped.pte").stdout)


def test_explain_is_one_line_when_nothing_is_refused(tmp_path):
    model = export(lambda x: x.relu(), [torch.ones(4)], tmp_path / "model.pt2")
    assert re.fullmatch(r"Nothing was refused.*\n", wick("explain", model).stdout)


def test_advice_is_set_apart(net, tmp_path):
    reason = wick_json("explain", net / "example.pte")["rejected"][0]["reason"].encode()
    advised = b" (try this (or that))".rjust(len(reason), b"x")
    (tmp_path / "advised.pte").write_bytes(
        resealed((net / "example.pte").read_bytes().replace(reason, advised))
    )
    assert wick_json("explain", tmp_path / "advised.pte")["rejected"][0]["advice"] == "try this (or that)"
    assert wick_json("explain", net / "example.pte")["rejected"][0]["advice"] == ""


# ---- profile ----


def test_a_profile_accounts_for_the_whole_run(net):
    report = wick_json("profile", net / "example.pte", net / "in0.npy", "--seconds", 0.2)
    for table in "lines", "steps":
        assert sum(row["ms"] for row in report[table]) == pytest.approx(report["total_ms"])
    assert {line["source"] for line in report["lines"]} == {STEM, BLOCK, SUM, EXOTIC}
    assert [line["ms"] for line in report["lines"]] == sorted(
        (line["ms"] for line in report["lines"]), reverse=True
    )
    modules = {row["module"]: row for row in report["modules"]}
    assert modules["stem"]["ms"] == pytest.approx(modules["stem.0"]["ms"] + modules["stem.2"]["ms"])
    block = modules["block"]
    assert block["flops"] == 2 * 8 * 8 * 9 * 16 * 16
    assert block["gflop_s"] == pytest.approx(block["flops"] / block["ms"] / 1e6)
    assert block["bytes"] >= 2 * 8 * 16 * 16 * 4
    assert AWKWARD in wick("profile", net / "example.pte", net / "in0.npy", "--seconds", 0).stdout


def test_the_trace_nests_and_executorchs_inspector_reads_the_etdump(net, tmp_path):
    from executorch.devtools import Inspector

    files = ["--trace", tmp_path / "trace.json", "--etdump", tmp_path / "run.etdp"]
    report = wick_json("profile", net / "example.pte", net / "in0.npy", "--seconds", 0, *files)
    whole, *events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert whole["dur"] == pytest.approx(1000 * report["total_ms"], abs=0.01)
    spans = {event["args"]["id"]: (event["ts"], event["ts"] + event["dur"]) for event in events}
    assert spans.keys() == {step["id"] for step in report["steps"]}
    for name, (start, end) in spans.items():
        outer = spans[name.split(".")[0]]
        assert outer[0] <= start <= end <= outer[1] + 1e-6 <= whole["dur"] + 2e-6

    with pytest.warns(UserWarning, match="Output Buffer"):
        [block] = Inspector(etdump_path=str(tmp_path / "run.etdp")).event_blocks
    times = {event.name: event.perf_data.avg for event in block.events}
    assert block.name == "Execute"
    assert times["Method::execute"] == pytest.approx(report["total_ms"], abs=1e-4)
    assert {"DELEGATE_CALL", "OPERATOR_CALL", "native_call_zeta.out"} <= times.keys()
    step = next(step for step in report["steps"] if step["source"] == BLOCK and step["op"] == "conv2d")
    assert times[f"conv2d #2 at {BLOCK}"] == pytest.approx(step["ms"], abs=1e-4)


# ---- diff ----


def test_diff_matches_values_across_fusion_and_layout(net):
    for other in "cpu.pte", "stripped.pte":
        report = wick_json("diff", net / "net.pt2", net / other, net / "in0.npy")
        handles = [row["handle"] for row in report["handles"]]
        assert handles == sorted(handles) and {3, 6, 9} <= set(handles)
        assert min(row["sqnr_db"] for row in report["handles"] + report["outputs"]) > 100
        assert report["handles"][-1]["source"] == EXOTIC
        assert (report["first"], report["first_nan"]) == (None, {"a": None, "b": None})
    assert "agree to 60 dB" in wick("diff", net / "net.pt2", net / "cpu.pte", net / "in0.npy").stdout


@pytest.mark.parametrize("fault", ["offset", "nan"])
def test_diff_names_the_line_of_a_planted_fault(net, fault):
    step = step_at(net / "example.pte", BLOCK, "conv2d")["id"].split(".")[1]
    options = ["--option", f"example.fault_step={step}", "--option", f"example.fault={fault}"]
    words = ["diff", net / "net.pt2", net / "example.pte", net / "in0.npy", *options]
    report = wick_json(*words)
    assert (report["first"]["source"], report["first"]["module"]) == (BLOCK, "block")
    assert [row["sqnr_db"] > 100 for row in report["handles"]] == [True] * 2 + [False] * 6
    assert report["first_nan"]["a"] is None
    assert (report["first_nan"]["b"] or {}).get("source") == (BLOCK if fault == "nan" else None)
    assert wick(*words).stdout.startswith(f"They first part at {BLOCK}: y = self.block(x)")


def test_diff_follows_each_turn_of_a_loop(tmp_path):
    def loop(x):
        def body(i, value):
            return i + 1, value.sin() * 3

        return torch.while_loop(lambda i, value: i < 4, body, (torch.tensor(0), x))[1]

    inputs = [torch.randn(8)]
    model = export(loop, inputs, tmp_path / "loop.pt2")
    words = ["diff", model, model, *save_inputs(tmp_path, inputs), "--target", "example"]
    assert wick_json(*words)["first"] is None
    assert wick_json(*words, "--option", "example.fault_step=0")["first"]["op"].startswith("aten::mul")


def test_diff_does_not_pair_the_handles_of_unrelated_models(net, tmp_path):
    other = export(lambda x: x.cos(), [torch.ones(1, 3, 16, 16)], tmp_path / "other.pt2")
    text = wick("diff", net / "net.pt2", other, net / "in0.npy").stdout
    assert "No values match" in text
    assert "Outputs under the threshold: 1" in text


# ---- The page ----


@needs_chromium
def test_the_page_shows_every_report_and_keeps_text_as_text(net, tmp_path):
    page = tmp_path / "report.html"
    report = wick_json("profile", net / "example.pte", net / "in0.npy", "--seconds", 0, "--html", page)
    seen = in_browser(
        page,
        """const texts = (selector) => all(selector).map((element) => element.textContent);
        const lit = () => texts(".step:not(.dim) > :first-child");
        const seen = { lines: texts("#lines tbody tr"), why: texts("#why tbody tr") };
        seen.images = all("img").length;
        seen.modules = texts(".module > :nth-child(2)");
        seen.colours = new Set(all("#graph circle").map((dot) => getComputedStyle(dot).fill)).size;
        seen.memory = all("#memory path").map((path) => path.getBBox().height > 0);
        all(".module")[0].click();
        seen.stem = lit();
        all("#why tbody tr")[0].click();
        seen.refused = lit();
        all(".step")[1].click();
        seen.detail = texts("#detail")[0];
        return seen;""",
    )
    assert len(seen["lines"]) == len(report["lines"])
    assert any(AWKWARD in line for line in seen["lines"]) and any("{{data}}" in line for line in seen["lines"])
    assert seen["images"] == 0
    assert len(seen["why"]) == 1 and "does not know" in seen["why"][0]
    assert seen["modules"] == ["stem", "0", "1", "2", "block"]
    assert (seen["colours"], seen["memory"]) == (2, [True, True])
    assert seen["stem"] == ["conv2d", "relu"]
    assert seen["refused"] == ["wick::zeta.out"]
    assert AWKWARD in seen["detail"] and "pass: " in seen["detail"]


@needs_chromium
def test_the_page_holds_2000_nodes(tmp_path):
    graph = torch.fx.Graph()
    value = graph.placeholder("x")
    for index in range(2000):
        value = graph.call_function(
            torch.ops.aten.sin.default if index else torch.ops.aten.cos.default, (value,)
        )
    graph.output(value)
    model = export(torch.fx.GraphModule(nn.Module(), graph), [torch.ones(2)], tmp_path / "long.pt2")
    wick("inspect", model, "--target", "reference", "--html", tmp_path / "long.html")
    script = """const find = document.getElementById("find");
        find.value = "::COS";
        find.dispatchEvent(new Event("input"));
        return [all(".step").length, all("#graph circle").length, all(".step:not(.dim)").length];"""
    assert in_browser(tmp_path / "long.html", script) == [2000, 2000, 1]
