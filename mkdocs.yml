site_name: adpu
site_description: Positive-unlabelled learning on brain MRI, for Alzheimer's research
use_directory_urls: false  # so that site/index.html opens without a server
exclude_docs: |
  hooks.py
  __pycache__/
hooks: [docs/hooks.py]
watch: [adpu, data_cards]

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another host
  navigation_depth: 2
extra_css: [style.css]

markdown_extensions:
  - codehilite: { noclasses: true, guess_lang: false }
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_root_members_full_path: true
            show_source: false
            show_bases: false
            separate_signature: true
            docstring_section_style: list

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - How to:
      - how-to/scans.md
      - how-to/labels.md
      - how-to/codes.md
      - how-to/inspect.md
      - how-to/measure.md
      - how-to/operating-point.md
      - how-to/audit.md
      - how-to/prevalence.md
      - how-to/later-diagnosis.md
      - how-to/compare.md
      - how-to/own-volumes.md
      - how-to/review.md
      - how-to/maps.md
      - how-to/new-scans.md
      - how-to/python.md
      - how-to/servers.md
  - Concepts:
      - concepts/scores.md
      - concepts/age.md
      - concepts/intervals.md
      - concepts/preprocessing.md
      - concepts/method.md
      - concepts/glossary.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/python.md
      - reference/run-folder.md
  - Validation:
      - validation/results.md
      - validation/archive.md
      - validation/segmenter.md
      - validation/coverage.md
      - validation/maps.md
      - validation/inputs.md
      - validation/suites.md
      - validation/speed.md
  # docs/hooks.py adds the data and model cards.
