site_name: rglm
theme: readthedocs
nav:
  - A first model: index.md
  - Porting from R: porting.md
  - Linear models: linear.md
  - Grouped data: grouped.md
  - Smooths and penalties: smooths.md
  - Nominal, ordinal and zero-heavy outcomes: categorical.md
  - Effects: effects.md
  - Tables: tables.md
  - Choosing a model: choosing.md
  - Checking a model: checking.md
  - Surveys: surveys.md
  - Formulas: formulas.md
  - Data frames: data.md
  - Files: files.md
  - Differences from R: differences.md
  - Plots, notebooks and scikit-learn: output.md
  - Saving a model: saving.md
  - The command: command.md
  - Your own link or family: extending.md
  - Large data and speed: speed.md
  - Reference: reference.md
  - Architecture: architecture.md
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
