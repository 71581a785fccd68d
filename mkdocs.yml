# The manual as a site: `make site` builds it into build/site. Any broken link fails the build.
site_name: Leastwise
site_dir: build/site
strict: true
use_directory_urls: false  # so that the pages can be opened from the disk
exclude_docs: site/*.py
hooks: [docs/site/hooks.py]
extra_css: [site/style.css]

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
  navigation_depth: 3

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            show_overloads: false
            show_attribute_values: false
            separate_signature: true
            inherited_members: true
            members_order: source
            filters: ["!^_"]

nav:
  - Leastwise: index.md
  - Learn by example:
      - advertising.md
      - wages.md
      - difference-in-differences.md
      - seoul.md
      - migrating.md
  - Fit a model:
      - command-line.md
      - python.md
      - tables.md
      - formulas.md
  - Read and use it:
      - answers.md
      - checks.md
      - standard-errors.md
      - after-the-fit.md
      - export.md
  - Fit other kinds of model:
      - robust.md
      - panels.md
      - instruments.md
      - many-fits.md
  - Choose how it runs:
      - large-data.md
      - descent.md
      - devices.md
  - Look something up:
      - reference.md
      - keywords.md
      - methods.md
      - model-format.md
      - benchmarks.md
      - changelog.md
  - Work on the code:
      - contributing.md
      - architecture.md
