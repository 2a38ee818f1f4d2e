# python draw_shapes.py && macso run study.yaml --cores 2
datasets:
  shapes: {source: shapes, image_size: 28, model: cnn, epochs: 10, batch_size: 32, lr: 0.02}
studies:
  shapes:
    datasets: [shapes]
    methods: [nll, fl+macso]
    seeds: 3
    grids: {focal.gamma: [1], macso.beta: [1, 5]}
