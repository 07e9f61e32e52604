"""The example trains from a folder of Parquet files."""

import re

from plugins.dask.examples import train_from_parquet
from plugins.dask.tests.layouts import make_frame
from skboost import load_model


def test_the_example_saves_a_model_that_has_learned(cluster, tmp_path, capsys):
    frame, target = make_frame()
    table, folder = frame.assign(label=target > 0.5), tmp_path / "table"
    folder.mkdir()
    for index in range(4):
        table[index::4].to_parquet(folder / f"{index}.parquet")
    options = ["--scheduler", cluster.scheduler_address, "--output", str(tmp_path / "model.json")]
    train_from_parquet.main([str(folder), "label", "--rounds", "8", *options])
    assert float(re.search(r"accuracy: (.*)", capsys.readouterr().out)[1]) > 0.75
    assert load_model(tmp_path / "model.json").score(frame, table["label"]) > 0.8
