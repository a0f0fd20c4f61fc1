site_name: polars_tsmetrics
site_description: Forecast metrics as native Polars expressions.
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [content.code.copy]
nav:
  - Score:
      - Getting started: index.md
      - Windows, groups and lazy pipelines: windows.md
  - Backtest:
      - Run a backtest: run.md
      - Bring your forecasts: forecasts.md
      - Which model is best?: backtests.md
      - Stores, weeks and hierarchies: sums.md
  - Decide:
      - Ship it or not: decide.md
      - Many data sets: benchmarks.md
  - Improve: improve.md
  - Watch: monitoring.md
  - Draw:
      - Charts: charts.md
      - The report: report.md
  - Reference:
      - Metrics: metrics.md
      - Sources: sources.md
      - Missing values, zeros and units: rules.md
      - Steps, gaps and cutoffs: time.md
      - How the tests work: significance.md
      - Performance and scale: performance.md
      - Coming from other tools: migrating.md
      - API: api.md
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
            heading_level: 2
            show_bases: false
            show_root_heading: true
            show_source: false
