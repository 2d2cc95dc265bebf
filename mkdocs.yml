site_name: Rankview
# `make docs` copies the pages here in the repository's own layout, so that their links work in both.
docs_dir: build/docs-source
site_dir: build/site
use_directory_urls: false  # The site then opens from disk.

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # It would be fetched from another host.
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # The source is read, and never imported.
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters:
              - "!^_"
              # These members serve our own packages.
              - "!^(directions|tree_options|given_propensities|inputs|is_input|log_role|numeric_parts)$"
              - "!^(per_document|placed|is_column|is_history|stored_dtype|text_model|texts_of|with_role)$"
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Overview: README.md
  - Guide:
      - Tutorial: docs/tutorial.md
      - docs/installing.md
      - docs/training.md
      - Python and notebooks: docs/python.md
      - Events and clicks: docs/clicks.md
      - Past clicks as features: docs/history.md
      - Search collections: docs/collections.md
      - docs/experiments.md
      - docs/serving.md
      - Inside a search engine: docs/engines.md
      - docs/operating.md
      - docs/records.md
      - docs/tfx.md
      - docs/protos.md
      - On many machines: docs/dask.md
      - Kubeflow: docs/kubeflow.md
  - Reference:
      - docs/terms.md
      - docs/formats.md
      - docs/data.md
      - docs/features.md
      - docs/checking.md
      - Object stores: docs/storage.md
      - docs/model-format.md
      - docs/api.md
      - docs/performance.md
      - docs/troubleshooting.md
      - CHANGELOG.md
  - Development:
      - docs/architecture.md
      - CONTRIBUTING.md
