site_name: genomc
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Mixtures:
      - Tutorial: mixture-tutorial.md
      - Model: mixture-model.md
      - File formats: mixture-formats.md
      - Calibration: calibration.md
      - Validation: validation.md
      - Speed and precision: mixture-benchmarks.md
  - Maps:
      - Tutorial: map-tutorial.md
      - Model: map-model.md
      - File formats: map-formats.md
      - Validation and speed: map-validation.md
  - Reference:
      - Commands: cli.md
      - Library: library.md
      - Many cases: batch.md
      - A model of your own: mcmc.md
      - Limits: limits.md
      - Architecture: architecture.md
