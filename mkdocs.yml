site_name: polars_tsmetrics
site_description: Forecast metrics as native Polars expressions.
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [content.code.copy]
extra_css: [style.css]
nav:
  - Getting started: index.md
  - Expressions:
      - Score forecasts in a pipeline: expressions.md
      - Charts: charts.md
  - Backtests:
      - Run a backtest: run.md
      - Bring your forecasts: forecasts.md
      - Which model is best?: backtests.md
      - Stores, weeks and hierarchies: sums.md
      - Ship it or not: decide.md
      - Many data sets: benchmarks.md
  - In production:
      - Improve a forecast: improve.md
      - A nightly job: nightly.md
      - Keep watch: monitoring.md
  - Reference:
      - Metrics: metrics.md
      - Rules of the expressions: rules.md
      - Steps, gaps and cutoffs: time.md
      - How the tests work: significance.md
      - Performance and scale: performance.md
      - Coming from other tools: migrating.md
      - Sources: sources.md
  - API:
      - api/index.md
      - api/views.md
      - api/point.md
      - api/fit.md
      - api/distributions.md
      - api/tests.md
      - api/backtest.md
      - api/changing.md
      - api/answers.md
      - api/results.md
      - api/plot.md
  - Changelog: changelog.md
  - Contributing: contributing.md
validation:
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            extensions: [docs/defaults.py]
            heading_level: 2
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_bases: false
            show_root_heading: true
            show_source: false
