site_name: bayespoly
site_description: Bayesian polynomial regression
use_directory_urls: false # so that the built pages also open as local files
exclude_docs: "*.py"

theme:
  name: material
  font: false # nothing is fetched from another host
  features: [navigation.sections, navigation.footer, content.code.copy]

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/grouped_parameters.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Start:
      - tutorial.md
      - gallery.md
      - coming-from.md
  - Fit:
      - input.md
      - noise.md
      - degree.md
      - priors.md
      - sampler.md
      - several-inputs.md
      - large-data.md
      - Least squares: least-squares.md
  - Use a fit:
      - bands.md
      - Questions: questions.md
      - Calibration: calibration.md
      - Diagnostics: diagnostics.md
      - plots.md
      - saving.md
  - Reference:
      - api.md
      - mathematics.md
      - limits.md
      - benchmarks.md
      - architecture.md
      - changelog.md
