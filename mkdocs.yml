site_name: quasisecant
site_description: Fast linear classifiers that wrong labels and outliers cannot drag
theme:
  name: material
  font: false
nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/noisy-labels.md
      - guides/audit.md
      - guides/tables.md
      - guides/decisions.md
      - guides/sparse.md
      - guides/large-files.md
      - guides/dask.md
      - guides/custom-losses.md
      - guides/unlabelled.md
      - guides/kernels.md
      - guides/onnx.md
  - Explanations:
      - explanations/losses.md
      - explanations/solver.md
      - explanations/relabeler.md
      - explanations/terms.md
      - explanations/verification.md
      - explanations/benchmarks.md
      - explanations/paper.md
      - explanations/architecture.md
  - Reference:
      - reference/api.md
      - reference/behaviour.md
      - reference/cli.md
      - reference/files.md
      - reference/encoding.md
      - reference/model-format.md
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - mkdocs-click
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
