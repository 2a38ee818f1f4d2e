datasets:
  toy:
    source: toy.npz
    model: {name: mlp, width: 8, depth: 1}
    epochs: 6
    batch_size: 16
    val_share: 0.3
    shifts: {night: dark.npz}
methods:
  mine:
    loss: focal
    penalty: {name: macso, beta: [1, 5]}
  own: {loss: "own_loss:Doubled"}
studies:
  tiny: {datasets: [toy], methods: [mine, own], seeds: 2, search_seeds: 1}
figures: {differences: null, reliability: null, severity: null}
