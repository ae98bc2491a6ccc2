"""Writes the inputs that each fuzz target starts from.

Usage: seeds.py OUT [MODEL.pt2...]. More models, if they are small, bring more operators."""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from harness import ROOT, WICK, export
from models import LAYERS, OTHERS, WEIGHTED
from test_prequantised import through_pt2e
from test_stock_files import exported, lower
from text_harness import STYLES, file_of, strings
from tosa_harness import calibration_flags

OUT = Path(sys.argv[1])
LARGEST = 60_000
SIZES = """Symbol('s0', positive=True, integer=True)
Add(Mul(Integer(2), Symbol('s1', integer=True)), Integer(1))
"""
EXPRESSIONS = [
    "Max(Integer(1), FloorDiv(Mul(Symbol('s0'), Symbol('s1')), Integer(3)), Pow(Symbol('s0'), Integer(2)))",
    "Min(PythonMod(Symbol('u0'), Symbol('s0')), CleanDiv(Symbol('s1'), Integer(-2)), Integer(4))",
]
GUARDS = [
    "(L['x'].size()[0] // 2) != 1 and not 3 < L['x'].size()[1] % 5 <= 9 or False",
    "math.trunc(0.5*float(L['x'].size()[0]) / 3) >= max(abs(-L['flat_args'][0].size()[1]**2), int(1e3))",
    "math.ceil(math.sqrt(L['x'].size()[0])) == min(3, math.floor(7.25))\nL['x'].stride()[0] > True",
]
CHAT = (
    "{{ bos_token }}{{ '<|im_start|>system\\nBe brief.<|im_end|>' }}{{ message | trim }}",
    '<|start_header_id|>system<|end_header_id|><|eot_id|> date_string = "1 May" Cutting Knowledge Date: now\n',
)


def save(target, name, first, parts=None):
    """One input, in the form that parts.c reads."""
    data = first + b"".join(f"\n@@@ {key}\n".encode() + value for key, value in (parts or {}).items())
    (OUT / target).mkdir(parents=True, exist_ok=True)
    if len(data) <= LARGEST:
        (OUT / target / name).write_bytes(data)


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def arrays(folder):
    path = folder / "array.npy"
    dtypes = ["b1", "u1", ">i2", "u4", "i8", "u8", "f2", ">f4", "f8", ">c8", "c16"]
    numbers = [np.arange(6).reshape(2, 3).astype(dtype, "CF"[index % 2]) for index, dtype in enumerate(dtypes)]
    for index, array in enumerate([*numbers, np.array("é😀"), np.array(b"abc")]):
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, (1 + index % 3, 0))
        save("npy", str(index), path.read_bytes())


def sizes():
    for index, guard in enumerate(GUARDS):
        save("sizes", str(index), f"{SIZES}{EXPRESSIONS[index % 2]}\n{guard}".encode())
    save(
        "sizes", "rows", np.array([[33, 0, 0], [34, 1, 0], [32, -1, 0], [3, 1, 2], [4, 3, 0]], "<i8").tobytes()
    )


def tokenisers():
    """Each style, cut down to a few merges and the tokens that they and the text need."""
    for index, style in enumerate(STYLES):
        file = json.loads(file_of(style))
        model = file["model"]
        model["merges"] = model["merges"][:12]
        added = [token["content"] for token in file["added_tokens"]]
        needed = [token for pair in model["merges"] for token in (*pair, "".join(pair))]
        kept = dict.fromkeys([*needed, *"aeĠ▁Ã©", "<unk>", "<0xC3>", "<0xA9>"])
        model["vocab"] = {token: number for number, token in enumerate(kept)}
        for number, token in enumerate(file["added_tokens"], len(kept)):
            token["id"] = model["vocab"].get(token["content"], number)
        parts = {
            "tokenizer.json": compact(file),
            "tokenizer_config.json": compact({"chat_template": CHAT[index % 3 == 2], "bos_token": added[0]}),
            "config.json": compact({"text_config": {"eos_token_id": [1, 2], "vocab_size": 50}}),
        }
        save("tokenizer", style.__name__, " é".join(strings(3, index, added)).encode(), parts)


def unzipped(source):
    """The entries that Wick reads."""
    with zipfile.ZipFile(source) as archive:
        names = [name for name in archive.namelist() if "sample_inputs" not in name and "/.data/" not in name]
        entries = {"model/" + name.partition("/")[2]: archive.read(name) for name in names}
    return {
        name: compact(json.loads(data)) if name.endswith(".json") else data for name, data in entries.items()
    }


def save_compiled(target, name, source, folder, *flags):
    """Leaves out a model that these flags do not suit."""
    program, weights = folder / "model.pte", folder / "model.ptd"
    if subprocess.run([WICK, "compile", source, "-o", program, *flags], capture_output=True).returncode == 0:
        save(
            target, name, program.read_bytes(), {"weights": weights.read_bytes()} if weights in flags else None
        )


def from_source(name, source, folder, index):
    save("pt2", name, (b"cpu", b"portable", b"reference")[index % 3], unzipped(source))
    save_compiled("pte", name, source, folder, "--target", ("reference", "portable")[index % 2])


def from_model(name, model, folder, index):
    source = export(model.module, model.inputs, folder / "model.pt2", model.dynamic_shapes)
    from_source(name, source, folder, index)
    save_compiled("cpu", name, source, folder, "--strip")
    if name in OTHERS:
        return
    int8 = calibration_flags([model.inputs], folder / name)
    for flags in int8, *(("--quantize", scheme) for scheme in ("int8-dynamic", "int4", "float16")):
        save_compiled("cpu", f"{name}-{flags[1]}", source, folder, "--strip", *flags)
    if name not in LAYERS:
        return
    save("pt2", f"{name}-zipped", source.read_bytes())
    save_compiled("pte", f"{name}-cortex-m", source, folder, "--target", "cortex-m", *int8)
    save_compiled("pte", f"{name}-ptd", source, folder, "--weights", folder / "model.ptd", *int8)
    save_compiled("devices", f"{name}-example", source, folder, "--target", "example", "--strip")
    for target in "tosa", "ethos-u55-128":
        save_compiled("devices", f"{name}-{target}", source, folder, "--target", target, "--strip", *int8)


def stock_files(folder):
    path, ptd = folder / "stock.pte", folder / "_default_external_constant.ptd"
    schemes = [{"is_per_channel": True, "is_dynamic": True}, {}, {"is_per_channel": True}, {}]
    for (name, model), scheme in zip(LAYERS.items(), schemes, strict=True):
        program = through_pt2e(model.module, model.inputs, **scheme)
        torch.export.save(program, folder / "quantised.pt2")
        save("pt2", f"{name}-quantised", b"cpu", unzipped(folder / "quantised.pt2"))
        lower(program, path, [XnnpackPartitioner()])
        save("stock", f"{name}-quantised", path.read_bytes())
    for name in "joined", "rows", "transposed", "products", "resizes":
        lower(exported(*(LAYERS | WEIGHTED | OTHERS)[name]), path, [XnnpackPartitioner()])
        save("stock", name, path.read_bytes())
    for name, model in ("flow", OTHERS["flow"]), ("stem", LAYERS["stem"]):
        lower(exported(*model), path, external_constants=True).write_tensor_data_to_file(folder)
        weights = {"weights": ptd.read_bytes()} if ptd.exists() else None
        for target in "stock", "pte":
            save(target, f"{name}-stock", path.read_bytes(), weights)


def format_samples():
    for program in (ROOT / "tests/formats").glob("*/model.pte"):
        name, weights = program.parent.name, program.with_suffix(".ptd")
        parts = {"weights": weights.read_bytes()} if weights.exists() else None
        targets = {"cpu": "cpu", "ethos": "devices", "example": "devices", "tosa": "devices", "stock": "stock"}
        save(
            "pte" if parts else targets.get(name.split("-")[0], "pte"),
            f"sample-{name}",
            program.read_bytes(),
            parts,
        )


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        arrays(folder)
        sizes()
        tokenisers()
        format_samples()
        for index, (name, model) in enumerate((LAYERS | WEIGHTED | OTHERS).items()):
            from_model(name, model, folder, index)
        stock_files(folder)
        for index, source in enumerate(sys.argv[2:]):
            from_source(f"given{index}", source, folder, index)


if __name__ == "__main__":
    main()
