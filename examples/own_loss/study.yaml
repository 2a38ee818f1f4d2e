# macso run study.yaml --cores 2
methods:
  confidence-penalty:
    loss: {name: "my_loss:ConfidencePenalty", weight: [0.1, 0.3]}
studies:
  own-loss: {datasets: [fashion-mini], methods: [nll, confidence-penalty], seeds: 3}
