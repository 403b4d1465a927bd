site_name: graftwood
theme: readthedocs

nav:
  - index.md
  - getting-started.md
  - Using it:
      - tables.md
      - parameters.md
      - migrating.md
      - parallel.md
      - dask.md
      - out-of-bag.md
  - Extending it:
      - custom-criteria.md
      - criteria.md
      - custom-splitters.md
      - custom-leaves.md
      - custom-forests.md
  - Statistics:
      - weights.md
      - honesty.md
      - quantiles.md
      - derivatives.md
      - causal.md
      - survival.md
  - Fitted models:
      - plots.md
      - pruning.md
      - explanations.md
      - saving.md
      - onnx.md
      - other-tools.md
  - Reference:
      - api.md
      - format.md
      - performance.md
      - architecture.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}
            force_inspection: true  # compiled classes and generated constructors have no source
            show_root_heading: true
            show_source: false
