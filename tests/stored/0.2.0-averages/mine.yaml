datasets:
  toy:
    model:
      name: nets:build
      tied: false
    epochs: 4
    source: toy.npz
methods:
  tied:
    average: swa
    recipe:
      model:
        tied: true
  untied:
    average: swa
studies:
  tiny:
    datasets:
    - toy
    methods:
    - tied
    - untied
    seeds: 1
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
