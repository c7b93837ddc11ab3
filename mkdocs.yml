site_name: plsim
site_description: Confidence intervals for high-dimensional partially linear single-index models
theme: readthedocs

nav:
  - index.md
  - Using plsim:
      - install.md
      - quickstart.md
      - choosing-the-index.md
      - inputs.md
      - formulas.md
      - families.md
      - structure.md
      - results.md
      - effects.md
      - saving.md
      - plots.md
      - cli.md
      - scikit-learn.md
      - many-fits.md
      - migration.md
  - Evidence:
      - method.md
      - coverage.md
      - performance.md
  - Reference:
      - api.md
      - embedding.md
      - contributing.md

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            allow_inspection: false
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
