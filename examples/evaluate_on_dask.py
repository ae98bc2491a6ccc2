"""Measures a classifier's accuracy on a Dask cluster: pip install "dask[distributed]"

    python examples/evaluate_on_dask.py model.pte images.npy labels.npy [--scheduler ADDRESS]

Each row of images.npy is one input without its batch dimension. The workers need wick-ml, but no files:
the loaded model travels to them by pickle.
"""

import argparse

import numpy as np
import wick
from dask.distributed import Client
from numpy.typing import NDArray

ROWS_PER_TASK = 64


def count_right(model: wick.Model, images: NDArray[np.float32], labels: NDArray[np.int64]) -> int:
    return sum(int(model(image[None]).argmax() == label) for image, label in zip(images, labels, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure a classifier's accuracy on a Dask cluster.")
    parser.add_argument("model", help="a .pte or a .pt2")
    parser.add_argument("images", help="a .npy file")
    parser.add_argument("labels", help="a .npy file with the number of each image's class")
    parser.add_argument("--scheduler", help="the cluster's address (default: start one on this machine)")
    parser.add_argument("--workers", type=int, help="of a cluster on this machine (default: one for each core)")
    arguments = parser.parse_args()

    model = wick.load(arguments.model, threads=1)  # the workers are what runs in parallel
    images, labels = np.load(arguments.images, mmap_mode="r"), np.load(arguments.labels)
    if len(images) != len(labels):
        parser.error(f"there are {len(images)} images but {len(labels)} labels")
    local = {"n_workers": arguments.workers, "threads_per_worker": 1, "dashboard_address": None}
    with Client(arguments.scheduler) if arguments.scheduler else Client(**local) as client:
        shared = client.scatter(model, broadcast=True)  # once for each worker, not for each task
        parts = [slice(start, start + ROWS_PER_TASK) for start in range(0, len(images), ROWS_PER_TASK)]
        counts = [client.submit(count_right, shared, np.array(images[part]), labels[part]) for part in parts]
        print(f"{sum(client.gather(counts))} of {len(images)} are right")


if __name__ == "__main__":
    main()
