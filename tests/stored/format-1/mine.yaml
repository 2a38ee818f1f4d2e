datasets:
  toy:
    source: toy.npz
    model:
      name: mlp
      width: 8
    epochs: 2
methods:
  mine:
    loss: focal
    penalty:
      name: macso
      beta: 1
studies:
  tiny:
    datasets:
    - toy
    methods:
    - nll
    - mine
    seeds: 1
    calibrators:
    - temperature
figures:
  differences: null
  reliability: null
reuse: true
