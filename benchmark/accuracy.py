"""How close Wick's int8 and ExecuTorch's come to the float model, when both calibrate on the same samples.

python accuracy.py WICK FOLDER int8|int8-dynamic [--crops]

FOLDER holds model.pt2 and the samples, call0/in0.npy and so on. ExecuTorch's file is made there if missing.
Prints the first output's decibels on call0; with --crops, also top-1 agreement on 100 crops of photographs.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import skimage.data
import sklearn.datasets
import torch
from executorch.runtime import Runtime
from numpy.typing import NDArray
from torch.utils._pytree import tree_leaves
from torchvision.transforms import functional

Array: TypeAlias = NDArray[np.floating[Any]]
Call = tuple[torch.Tensor, ...]


def read_calls(folder: Path) -> list[Call]:
    return [
        tuple(torch.from_numpy(np.load(path)) for path in sorted(call.glob("in*.npy")))
        for call in sorted(folder.glob("call*"))
    ]


def crops(count: int = 100, side: int = 224) -> list[Call]:
    """Seeded squares from colour photographs. Calibrate on others, such as chelsea and coffee."""
    names = ["astronaut", "rocket", "immunohistochemistry", "hubble_deep_field", "retina"]
    photographs = [getattr(skimage.data, name)() for name in names] + [skimage.data.stereo_motorcycle()[0]]
    photographs += sklearn.datasets.load_sample_images().images
    random = np.random.default_rng(0)
    calls: list[Call] = []
    for index in range(count):
        image = functional.to_tensor(photographs[index % len(photographs)].copy())
        size = int(min(image.shape[1:]) * random.uniform(0.4, 1))
        top, left = (int(random.integers(length - size + 1)) for length in image.shape[1:])
        crop = functional.resized_crop(image, top, left, size, size, [side, side])
        calls.append((functional.normalize(crop, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])[None],))
    return calls


def quantise_for_executorch(folder: Path, is_dynamic: bool) -> bytes:
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from executorch.exir import to_edge_transform_and_lower
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    settings = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=is_dynamic)
    module = torch.export.load(folder / "model.pt2").module()
    watched = prepare_pt2e(module, xnnpack.XNNPACKQuantizer().set_global(settings))
    calls = read_calls(folder)
    for call in calls:
        watched(*call)
    program = torch.export.export(convert_pt2e(watched), calls[0])
    return bytes(
        to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch().buffer
    )


def run_executorch(folder: Path, scheme: str, calls: list[Call]) -> tuple[list[Array], int]:
    file = folder / "int8.pte"
    if not file.exists():
        file.write_bytes(quantise_for_executorch(folder, scheme == "int8-dynamic"))
    program = Runtime.get().load_program(file)
    method = program.load_method("forward")
    return [method.execute(call)[0].numpy().copy() for call in calls], file.stat().st_size


def run_wick(wick: Path, folder: Path, scheme: str, calls: list[Call]) -> tuple[list[Array], int]:
    with tempfile.TemporaryDirectory() as name:
        scratch, words = Path(name), []
        for index, call in enumerate(calls):
            words.append("--then")
            for position, tensor in enumerate(call):
                words.append(f"{scratch}/{index}-{position}.npy")
                np.save(words[-1], tensor.numpy())
        file = scratch / "int8.pte"
        flags = ["--quantize", scheme, "--calibrate", str(folder)]
        subprocess.run([wick, "compile", folder / "model.pt2", "-o", file, *flags], check=True)
        subprocess.run([wick, "run", file, *words[1:], "-o", scratch], check=True)
        return [np.load(scratch / f"call{index}/out0.npy") for index in range(len(calls))], file.stat().st_size


def decibels(got: Array, want: Array) -> float:
    want = want.astype(np.float64)
    return float(10 * np.log10(np.sum(want**2) / np.sum((got - want) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wick", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scheme", choices=["int8", "int8-dynamic"])
    parser.add_argument("--crops", action="store_true")
    args = parser.parse_args()
    calls = read_calls(args.folder)[:1] + (crops() if args.crops else [])
    module = torch.export.load(args.folder / "model.pt2").module()
    with torch.no_grad():
        want = [tree_leaves(module(*call))[0].numpy() for call in calls]
    results = {
        "Wick": run_wick(args.wick, args.folder, args.scheme, calls),
        "ExecuTorch": run_executorch(args.folder, args.scheme, calls),
    }
    for engine, (got, size) in results.items():
        print(f"{engine}: {decibels(got[0], want[0]):.1f} dB, {size / 1e6:.1f} MB")
        if args.crops:
            same = sum(a.argmax() == b.argmax() for a, b in zip(got[1:], want[1:], strict=True))
            print(f"  crops: top-1 agrees on {same}, {decibels(np.stack(got[1:]), np.stack(want[1:])):.1f} dB")


if __name__ == "__main__":
    main()
