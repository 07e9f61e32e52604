site_name: skboost
site_description: Gradient-boosted trees for scikit-learn

theme:
  name: readthedocs

nav:
  - index.md
  - installing.md
  - Examples:
      - From a raw frame to a served record: example-classifier.md
      - A forecast with intervals: example-forecast.md
      - A pipeline in a search: example-search.md
  - Tasks:
      - guide.md
      - xgboost.md
      - derived-columns.md
      - tuning.md
      - models.md
      - explaining.md
      - serving.md
      - export.md
      - tools.md
  - Large tables:
      - disk.md
      - gpu.md
      - dask.md
  - Reference:
      - parameters.md
      - data.md
      - objectives.md
      - defaults.md
      - model-file.md
      - limits.md
      - benchmarks.md
      - api.md
  - Extending skboost:
      - plugin-tutorial.md
      - plugin-contract.md
      - plugin-toolkit.md
      - plugin-objectives.md
      - api-plugins.md
      - architecture.md

validation:
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - toc:
      permalink: true
      toc_depth: 3

exclude_docs: |
  /*.py
  __pycache__/

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins/*]
          options:
            extensions: [docs/runtime_docstrings.py]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              # Constructors are generated, and undocumented types are read from the annotations.
              warn_unknown_params: false
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
