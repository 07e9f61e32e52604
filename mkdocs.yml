site_name: skboost
site_description: Gradient-boosted trees for scikit-learn

theme:
  name: readthedocs

nav:
  - index.md
  - Installing: installing.md
  - Using skboost:
      - guide.md
      - data.md
      - defaults.md
      - tuning.md
      - objectives.md
      - models.md
      - explaining.md
      - model-file.md
      - export.md
      - serving.md
      - disk.md
      - tools.md
      - xgboost.md
  - Speed and scale:
      - benchmarks.md
      - prediction-speed.md
      - gpu.md
      - dask.md
  - Plugins:
      - plugin-tutorial.md
      - plugin-contract.md
      - plugin-toolkit.md
      - plugin-objectives.md
  - Reference:
      - parameters.md
      - limits.md
      - api.md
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
  /runtime_docstrings.py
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
