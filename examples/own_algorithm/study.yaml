# python draw_scribbles.py && macso run study.yaml
datasets:
  clothes: {base: fashion-mini, ood: {scribbles: scribbles}}
methods:
  mine:
    algorithm: {name: "adversarial:Adversarial", size: [0.02, 0.1]}
studies:
  rivals:
    datasets: [clothes]
    methods: [nll, mine, mixup, swa, ensemble]
    seeds: 5
    focus: mine
