site_name: polars_tsmetrics
site_description: Forecast metrics as native Polars expressions.
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [content.code.copy]
nav:
  - Getting started: index.md
  - Bring your forecasts: forecasts.md
  - Run a backtest: run.md
  - Which model is best?: backtests.md
  - Ship it or not: decide.md
  - Improve a forecast: improve.md
  - Keep watch: monitoring.md
  - Many data sets: benchmarks.md
  - Time, gaps and history: time.md
  - Stores, weeks and hierarchies: sums.md
  - Charts: charts.md
  - The report: report.md
  - Windows, groups and lazy pipelines: windows.md
  - Metrics: metrics.md
  - Sources: sources.md
  - Missing values, zeros and units: rules.md
  - How the test works: significance.md
  - Performance and scale: performance.md
  - Coming from other tools: migrating.md
  - API reference: api.md
  - Contributing: contributing.md
  - Changelog: changelog.md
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
