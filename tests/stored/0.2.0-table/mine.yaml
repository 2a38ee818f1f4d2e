datasets:
  toy:
    model:
      name: mlp
      width: 4
      depth: 1
    epochs: 4
    source: t.csv
    group: patient
    shifts:
      later: later.csv
methods:
  grid:
    loss: focal
    penalty:
      name: macso
      beta:
      - 1
      - 5
  two:
    base: nll
    ensemble: 2
  mixed:
    algorithm: mixup
studies:
  tiny:
    datasets:
    - toy
    methods:
    - nll
    - grid
    - two
    - mixed
    seeds: 3
    calibrators:
    - temperature
figures:
  differences: null
  reliability: null
  risk-coverage: null
  severity: null
tables:
  test: null
  test-temperature: null
  test-sms: null
  shift: null
  shift-temperature: null
  shift-sms: null
  failures: null
  ood: null
  cost: null
tensorboard: false
