datasets:
  toy:
    model:
      name: mlp
      width: 4
      depth: 1
    epochs: 4
    source: t.csv
    label: stars
    text: body
    encoder: hf/small/bert
    encoder_source: bert
methods: {}
studies:
  tiny:
    datasets:
    - toy
    methods:
    - nll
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
