"""Train a classifier on a folder of Parquet files, and save the model.

    python train_from_parquet.py FOLDER TARGET [--scheduler tcp://HOST:8786] [--output model.json]

The workers read the files, so the folder must be one that they all can reach. Without a scheduler,
the cluster is a few processes on this machine.
"""

import argparse
import contextlib

import dask.dataframe as dd
from distributed import Client, LocalCluster
from skboost_dask import DaskSKBoostClassifier


def train(folder: str, target: str, output: str, n_rounds: int) -> None:
    """Fit on the current client. Strings become categories, and nulls are missing values."""
    table = dd.read_parquet(folder)
    training, test = table.random_split([0.9, 0.1], random_state=0)
    model = DaskSKBoostClassifier(n_estimators=n_rounds, early_stopping_rounds=10)
    model.fit(training.drop(columns=target), training[target])
    model.save_model(output)
    accuracy = model.score(test.drop(columns=target), test[target])
    print(f"Saved {model.n_iter_} rounds to {output}. Test accuracy: {accuracy:.3f}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Train on a folder of Parquet files.")
    parser.add_argument("folder")
    parser.add_argument("target", help="the column of labels")
    parser.add_argument("--scheduler", help="the address of a running cluster")
    parser.add_argument("--output", default="model.json")
    parser.add_argument("--rounds", type=int, default=500, help="the most rounds to grow")
    options = parser.parse_args(arguments)
    with contextlib.ExitStack() as stack:
        cluster = options.scheduler or stack.enter_context(
            LocalCluster(dashboard_address="127.0.0.1:0")
        )
        stack.enter_context(Client(cluster))
        train(options.folder, options.target, options.output, options.rounds)


if __name__ == "__main__":
    main()
