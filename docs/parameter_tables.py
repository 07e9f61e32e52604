"""Write the tables of parameters.md from the declarations: `python docs/parameter_tables.py`.

The page says where a table starts, by its first row. It runs up to the first row of the next.
"""

import re
from pathlib import Path

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.estimators.docstrings import spell
from skboost.parameters.declaration import Parameters
from skboost.parameters.fields import list_declarations

PAGE = Path(__file__).with_name("parameters.md")
HEADER = "| Parameter | Default | Meaning |\n|---|---|---|\n"
TABLE = re.compile(re.escape(HEADER) + r"\| `(\w+)`.*\n(?:\|.*\n)*")


def write_row(name, parameter, note=""):
    default = f"`{spell(parameter.default)}`"
    if parameter.automatic:
        default += f" (`{spell(parameter.automatic.fixed)}`)"
    return f"| `{name}` | {default} | {note}{parameter.help} |\n"


def write_rows():
    shared, rows = list_declarations(Parameters), {}
    for name, parameter in shared.items():
        rows[name] = write_row(name, parameter)
    for kind, estimator in [("Classifier", SKBoostClassifier), ("Regressor", SKBoostRegressor)]:
        for name, parameter in list_declarations(estimator).items():
            if name not in shared:
                rows["scale_pos_weight"] += write_row(name, parameter, f"{kind} only. ")
    return rows


def rewrite(page):
    rows = write_rows()
    names, texts = list(rows), list(rows.values())
    ends = iter([*map(names.index, TABLE.findall(page)[1:]), None])
    return TABLE.sub(lambda old: HEADER + "".join(texts[names.index(old[1]) : next(ends)]), page)


if __name__ == "__main__":
    PAGE.write_text(rewrite(PAGE.read_text("utf-8")), "utf-8")
