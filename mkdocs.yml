site_name: actionlet
theme:
  name: readthedocs
  # It would be fetched from another site.
  highlightjs: false
extra_css: [tables.css]
nav:
  - Tutorial: index.md
  - How to:
      - your-data.md
      - video.md
      - spotting.md
      - measuring.md
      - seeing.md
      - attributes.md
  - Methods:
      - recognizer.md
      - actionlet-ensemble.md
      - daal.md
  - Reference:
      - formats.md
      - speed.md
      - glossary.md
      - api.md
      - benchmarks.md
      - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
exclude_docs: "*.py"
