"""Count what one tree asks of a GPU. It needs none: the real driver runs on a device that does not.

Run it from the repository's root: python -m plugins.gpu.benchmarks.count
"""

import argparse
from collections import Counter

import numpy as np

from plugins.gpu.tests.dry_run import DryDevice, prepare
from skboost.backend import Targets
from skboost.losses import make_loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--features", type=int, default=100)
    parser.add_argument("--depth", type=int, default=8)
    options = parser.parse_args()

    device = DryDevice()
    grower, sample = prepare(device, options.rows, options.features, max_depth=options.depth)
    loss = make_loss("binary:logistic", n_classes=2)
    margins = grower.keep_margins(Targets(loss=loss, y=np.zeros(options.rows, np.float32)))
    before, n_launches = device.counts.copy(), len(device.launches)
    (gradients,) = margins.compute_gradients(0)
    tree = margins.add_tree(0, grower.grow(gradients, sample), 0.1)

    print(f"One round on {options.rows:,} x {options.features}, a tree of {len(tree.nodes)} nodes")
    for name, count in sorted((device.counts - before).items()):
        print(f"{count:>15,}  {name}")
    print(f"{device.bytes_allocated:>15,}  bytes allocated by the whole fit\n\nLaunches")
    for kernel, count in Counter(launch[0] for launch in device.launches[n_launches:]).items():
        print(f"{count:>15,}  {kernel}")


if __name__ == "__main__":
    main()
