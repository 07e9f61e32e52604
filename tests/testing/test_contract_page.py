import re
from pathlib import Path

from skboost import backend, testing
from skboost.backend import toolkit
from skboost.methods import Hist
from skboost.testing.suite import select_checks


def test_the_contract_mentions_every_public_name_capability_and_check():
    page = (Path(__file__).parents[2] / "docs/plugin-contract.md").read_text("utf-8")
    checks = {re.sub("^(supports|refuses)_.*", r"\1_", name) for name in select_checks(Hist())}
    names = {*backend.__all__, *testing.__all__, *backend.Capability.__members__, *checks}
    assert names - set(re.findall(r"`@?(\w+)", page)) == set()


def test_the_toolkits_page_mentions_each_of_its_names():
    page = (Path(__file__).parents[2] / "docs/plugin-toolkit.md").read_text("utf-8")
    assert set(toolkit.__all__) - set(re.findall(r"`(\w+)", page)) == set()
