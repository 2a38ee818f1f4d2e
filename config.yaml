# The catalogue. Your own file is merged over this one: see docs/studies.md.
study: paper
data_dir: data
results_dir: results
device: auto      # or cpu, or cuda
runs_per_gpu: 1   # on one machine; a cluster's scheduler decides for itself
compile: auto     # on a GPU, compile the step if a self-check shows it right and worth it
reuse: false      # use finished runs that differ only in their code
tensorboard: false  # also write the selected runs' curves for TensorBoard

datasets:
  cifar10: &cifar
    format: cifar10
    corruptions: cifar10-c
    model: resnet56
    seeds: 10
    epochs: 160
    milestones: [80, 120]
    batch_size: 128
    lr: 0.1
    keep: accuracy
    crop: 4
    flip: true
    mean: [0.4914, 0.4822, 0.4465]  # the paper's base code uses these for SVHN too
    std: [0.2023, 0.1994, 0.2010]
    resources: {gpu: 1, mem_mb: 8000, runtime: 240}
  cifar100:
    <<: *cifar
    format: cifar100
    corruptions: cifar100-c
    epochs: 200
    milestones: [100, 150]
  # For screening an idea: all of the data, and a network that learns it in a few epochs.
  cifar10-quick: &quick
    base: cifar10
    model: {name: whitened, width: 64, stride: 1}
    seeds: 5
    epochs: 20
    batch_size: 256
    optimizer: sgd
    lr: 0.6
    momentum: 0.85
    nesterov: true
    schedule: cosine
    warmup: 2
    keep: last
    crop: 2
    std: [0.2470, 0.2435, 0.2616]
    resources: {runtime: 30}
  cifar100-quick: {<<: *quick, base: cifar100}
  # With crops, so small a network would not overfit, and so be calibrated as it is.
  cifar10-quick-cpu: &quick-cpu
    base: cifar10-quick
    corruptions: generated
    model: {width: 32, stride: 2}
    epochs: 14
    crop: 0
  cifar100-quick-cpu: {<<: *quick-cpu, base: cifar100-quick}
  svhn:
    <<: *cifar
    format: svhn
    corruptions: generated
    epochs: 100
    milestones: [50, 70]
    crop: 0
    flip: false
  tiny-imagenet:
    format: tiny-imagenet
    corruptions: tiny-imagenet-c
    model: resnet50-tiny
    seeds: 5
    epochs: 100
    milestones: [40, 60]
    batch_size: 64
    lr: 0.1
    keep: accuracy
    crop: 4
    flip: true
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
    resources: {gpu: 1, mem_mb: 12000, runtime: 960}
  mendeley:
    format: mendeley
    image_size: 832
    channels: 1
    model: {name: xray-resnet50, pretrained: true, freeze: true}
    seeds: 10
    epochs: 20
    milestones: [10]
    batch_size: 8
    optimizer: adam
    lr: 1.0e-4
    keep: accuracy
    flip: true
    turn: true
    mean: 0
    std: 1
    resources: {gpu: 1, mem_mb: 16000, runtime: 240}
  20newsgroups:
    format: 20newsgroups
    corruptions: null
    model: text-cnn
    seeds: 10
    epochs: 50
    milestones: []
    batch_size: 128
    optimizer: adam
    lr: 1.0e-3
    weight_decay: 0
    keep: accuracy
    resources: {gpu: 1, mem_mb: 8000, runtime: 60}
  20newsgroups-minilm:
    format: 20newsgroups
    corruptions: null
    encoder: hf/sentence-transformers/all-MiniLM-L6-v2
    seeds: 10
    folds: 1
    batch_size: 128
  fashion-mnist: &fashion
    format: fashion-mnist
    model: mlp
    epochs: 30
    milestones: [15, 23]
    batch_size: 128
    lr: 0.05
    mean: 0.286
    std: 0.353
    resources: {gpu: 1, mem_mb: 4000, runtime: 30}
  fashion-mini:
    <<: *fashion
    format: fashion-mini
    model: {name: mlp, width: 128}
    resources: {gpu: 1, mem_mb: 4000, runtime: 5}
  # All of Fashion-MNIST, at a price that allows every method ten seeds on a CPU.
  fashion-quick:
    base: fashion-mnist
    model: {name: mlp, width: 128}
    epochs: 20
    batch_size: 256
    lr: 0.1
    weight_decay: 1.0e-4
    ood: {cifar10: {dataset: cifar10}}

# A list is a grid. It is searched on validation data, and only the winner is reported.
methods:
  nll: {title: Cross-entropy, loss: nll}
  ls: {title: Label smoothing, loss: {name: label-smoothing, alpha: [0.05, 0.1]}}
  fl: {title: Focal loss, loss: &focal {name: focal, gamma: [1, 2, 3]}}
  brier: {title: Brier loss, loss: brier}
  mmce: {title: MMCE, loss: nll, penalty: {name: mmce, beta: [2, 4]}}
  flsd: {title: Sample-dependent focal, loss: flsd}
  nll+mdca:
    title: Cross-entropy + MDCA
    loss: nll
    penalty: &mdca {name: mdca, beta: &betas [1, 5, 10, 15, 20, 25]}
  fl+mdca: {title: Focal + MDCA, loss: *focal, penalty: *mdca}
  nll+mbls:
    title: Cross-entropy + MbLS
    loss: nll
    penalty: &mbls {name: mbls, beta: 0.1, margin: [5, 6, 8, 10, 15, 20, 25]}
  fl+mbls: {title: Focal + MbLS, loss: *focal, penalty: *mbls}
  nll+macso:
    title: Cross-entropy + MACSO
    loss: nll
    penalty: &macso {name: macso, beta: *betas, alpha_max: 0.8}
  fl+macso: {title: Focal + MACSO, loss: *focal, penalty: *macso}
  nll/fl+macso: {title: Either loss + MACSO, best_of: [nll+macso, fl+macso]}

  # MACSO's ablations search beta at gamma 1.
  macso-corr: {title: MACSO at gamma 1, base: fl+macso, loss: {gamma: 1}}
  macso-mean: {title: MACSO by mean, base: macso-corr, penalty: {distance: mean}}
  macso-kl: {title: MACSO by KL, base: macso-corr, penalty: {distance: kl}}
  macso-per-sample:
    {title: MACSO per sample, base: macso-corr, penalty: {distance: sample-correlation}}
  macso-hard: {title: MACSO on hard targets, base: macso-corr, penalty: {targets: hard}}
  macso-corr-ls0.05:
    {title: MACSO smoothed 0.05, base: macso-corr, penalty: {targets: smoothed, smoothing: 0.05}}
  macso-mean-ls0.05:
    {title: MACSO by mean smoothed 0.05, base: macso-corr-ls0.05, penalty: {distance: mean}}
  macso-kl-ls0.05:
    {title: MACSO by KL smoothed 0.05, base: macso-corr-ls0.05, penalty: {distance: kl}}
  macso-corr-ls0.1:
    {title: MACSO smoothed 0.1, base: macso-corr, penalty: {targets: smoothed, smoothing: 0.1}}
  macso-mean-ls0.1:
    {title: MACSO by mean smoothed 0.1, base: macso-corr-ls0.1, penalty: {distance: mean}}
  macso-kl-ls0.1:
    {title: MACSO by KL smoothed 0.1, base: macso-corr-ls0.1, penalty: {distance: kl}}
  nll-soft: {title: Soft-target cross-entropy, loss: {name: soft, gamma: 0}}
  fl-soft: {title: Soft-target focal, loss: {name: soft, gamma: [1, 2, 3]}}

  # Its sweeps hold the rest at gamma 1 and beta 1.
  macso-beta: {title: MACSO by weight, base: macso-corr, penalty: {beta: 1}}
  macso-alpha: {title: MACSO by softness, base: macso-beta}
  macso-batch: {title: MACSO by batch size, base: macso-beta}

  # Later rivals.
  dca: {title: DCA, loss: nll, penalty: {name: dca, beta: [1, 5, 10]}}
  acls: {title: ACLS, loss: nll, penalty: {name: acls, beta: 0.1, margin: [6, 10]}}
  dual-focal: {title: Dual focal loss, loss: {name: dual-focal, gamma: [2, 3, 4, 5, 6]}}
  adafocal: {title: AdaFocal, loss: adafocal}
  bsce-gra: {title: BSCE-GRA, loss: {name: bsce-gra, gamma: [1, 2], norm: [1, 2]}}
  ps-kd: {title: PS-KD, loss: {name: soft, gamma: 0, alpha_max: 0.8}}
  crl: {title: CRL, loss: nll, penalty: {name: crl, beta: [0.5, 1]}}
  confidence:
    {title: Confidence penalty, loss: nll, penalty: {name: confidence, beta: [0.1, 0.3, 1]}}
  cals: {title: CALS, loss: nll, penalty: {name: cals, margin: [6, 10, 20]}}
  logit-norm:
    title: LogitNorm
    loss: {name: logit-norm, tau: [0.01, 0.04, 0.1]}
    select: scaled-nll  # it leaves the logits' scale free, so its raw NLL means little

  # Rivals that are more than a loss.
  mixup: {title: Mixup, algorithm: {name: mixup, alpha: [0.1, 0.2, 0.4, 1]}}
  regmixup: {title: RegMixup, algorithm: {name: regmixup, alpha: [10, 20]}}
  cutmix: {title: CutMix, algorithm: {name: cutmix, share: [0.5, 1]}}
  sam: {title: SAM, algorithm: {name: sam, rho: [0.02, 0.05, 0.1]}}
  ema: {title: EMA, average: {name: ema, horizon: [0.05, 0.2]}}
  swa: {title: SWA, average: {name: swa, rate: [0.1, 0.5]}}
  fmfp: {title: SAM + SWA, base: sam, average: swa}
  weight-decay: {title: Tuned weight decay, recipe: {weight_decay: [1e-4, 5e-4, 2e-3, 5e-3]}}
  ensemble: {title: Ensemble of 4, base: nll, ensemble: 4}
  # Rivals that act at prediction time, on the runs of cross-entropy.
  tta: {title: Test-time augmentation, base: nll, predictor: tta}
  mc-dropout: {title: MC dropout, base: nll, predictor: mc-dropout}
  laplace: {title: Last-layer Laplace, base: nll, predictor: laplace}

# Every study makes these where they apply. Set one to null to go without it.
tables:
  two-class:
    kind: two-class
    calibrators: &every-calibrator [none, temperature, bcts, sms, svs, dirichlet]
  subgroups: {kind: subgroups, calibrators: *every-calibrator}
  overview: {kind: overview, metrics: [accuracy, ece, brier]}
  datasets: {kind: datasets, metrics: [accuracy, ece], calibrators: [none, temperature]}
  test: {kind: metrics}
  test-temperature: {kind: metrics, calibrators: [temperature]}
  test-sms: {kind: metrics, calibrators: [sms]}
  test-svs: {kind: metrics, calibrators: [svs]}
  test-dirichlet: {kind: metrics, calibrators: [dirichlet]}
  shift: {kind: metrics, split: shift}
  shift-temperature: {kind: metrics, split: shift, calibrators: [temperature]}
  shift-sms: {kind: metrics, split: shift, calibrators: [sms]}
  shift-svs: {kind: metrics, split: shift, calibrators: [svs]}
  shift-dirichlet: {kind: metrics, split: shift, calibrators: [dirichlet]}
  failures: {kind: metrics, metrics: [aurc, augrc, failure_auroc], calibrators: [none, temperature]}
  conformal: {kind: conformal, calibrators: [none, temperature]}
  ood: {kind: ood, calibrators: [none, temperature]}
  tails:
    kind: metrics
    metrics: [frequent_accuracy, rare_accuracy, frequent_ece, rare_ece]
    calibrators: [none, temperature]
  selection: {kind: selection}
  cost: {kind: cost}
  published: {kind: published}
figures:
  two-class: {kind: two-class, calibrators: *every-calibrator}
  differences: {kind: differences, metrics: [ece, brier, accuracy]}
  reliability: {kind: reliability}
  risk-coverage: {kind: risk-coverage}
  severity: {kind: severity, metrics: [accuracy, ece, sce]}
  sweep: {kind: sweep, metrics: [accuracy, ece, sce]}

studies:
  demo:
    datasets: [fashion-mini]
    methods: [nll, fl, fl+mdca, nll+mbls, fl+macso]
    seeds: 5
    shift: true
    calibrators: [temperature]
    # The penalties keep the weight of their papers' headline results.
    grids:
      {focal.gamma: [0.5, 1, 2, 4, 8], mdca.beta: [1], macso.beta: [1], mbls.margin: [4, 8, 16]}

  paper:
    include:
      [cifar10, cifar100, tiny-imagenet, svhn, mendeley, 20newsgroups,
       targets, distances, soft-targets, beta, batch-size, alpha-max]
    search_seeds: all
    calibrators: [temperature, sms, dirichlet]
    without_gpu: >-
      On CPUs the paper's study would take years. Try `snakemake --cores 8 --config study=demo`,
      or send it to a cluster with `--profile profiles/slurm`.
    tables:
      table-05-accuracy:
        kind: metrics
        methods: [nll, ls, fl, brier, mmce, flsd, nll+macso, fl+macso]
        metrics: [accuracy]
      table-06-newsgroups: {kind: metrics, datasets: [20newsgroups], methods: [fl+mdca, fl+macso]}
      table-08-dirichlet:
        kind: metrics
        datasets: [cifar10, cifar100, svhn]
        methods: [nll, fl, nll/fl+macso]
        calibrators: [none, dirichlet]
      table-10-classwise:
        kind: classwise
        datasets: [svhn]
        methods: [nll+macso, fl+mdca, nll+mdca, nll+mbls]
      table-12-13-cost:
        kind: cost
        datasets: &three [cifar10, cifar100, tiny-imagenet]
        methods: [fl, fl+mdca, fl+macso]
      table-16-mdca: {kind: metrics, datasets: [svhn], methods: [nll+mdca, fl+mdca]}
      table-17-mbls:
        kind: metrics
        datasets: &four [cifar10, cifar100, tiny-imagenet, svhn]
        methods: [nll+mbls, fl+mbls]
    figures:
      figure-02-penalty:
        {kind: penalty, datasets: [cifar10], methods: [fl+mdca, macso-mean, fl+macso]}
      figure-03-classwise:
        {kind: classwise, datasets: [svhn], methods: [nll+macso, fl+mdca, nll+mdca, nll+mbls]}
      figure-07-distances: {kind: distances}
      figure-08-09-convergence:
        kind: convergence
        datasets: *three
        methods: &penalties [fl+mdca, nll+mbls, fl+macso]
        metrics: [sce, ece]
      figure-12-severity:
        {kind: severity, datasets: [cifar100], methods: *penalties, metrics: [ece, sce]}
      figure-13-examples: {kind: examples, datasets: [mendeley], methods: [nll, nll+macso]}
      figure-14-reliability:
        {kind: reliability, datasets: [cifar100, tiny-imagenet], methods: *penalties}
      figure-15-errors: {kind: errors, datasets: *four, methods: *penalties}
  paper-fast: {include: [paper], search_seeds: 3, calibrators: [temperature, sms, dirichlet]}

  cifar10: &main
    datasets: [cifar10]
    methods: [nll, ls, fl, brier, mmce, flsd, nll+mdca, fl+mdca, nll+mbls, fl+mbls,
              nll+macso, fl+macso, nll/fl+macso]
    search_seeds: all
    shift: true
  cifar100: {<<: *main, datasets: [cifar100]}
  tiny-imagenet: {<<: *main, datasets: [tiny-imagenet]}
  svhn: {<<: *main, datasets: [svhn]}
  mendeley: {<<: *main, datasets: [mendeley]}
  20newsgroups: {<<: *main, datasets: [20newsgroups]}
  fashion-mnist: {<<: *main, datasets: [fashion-mnist]}

  targets:
    datasets: [cifar10]
    methods: [macso-corr, macso-mean, macso-kl, macso-hard,
              macso-corr-ls0.05, macso-mean-ls0.05, macso-kl-ls0.05,
              macso-corr-ls0.1, macso-mean-ls0.1, macso-kl-ls0.1]
    search_seeds: all
    tables: {table-07-targets: {kind: metrics}}
  distances:
    datasets: *three
    methods: [macso-corr, macso-mean, macso-kl]
    search_seeds: all
    tables: {table-11-distances: {kind: metrics}}
  soft-targets:
    datasets: [cifar10, cifar100, svhn]
    methods: [nll-soft, fl-soft, fl+macso]
    search_seeds: all
    tables: {table-09-soft-targets: {kind: metrics}}
  beta:
    datasets: [cifar10]
    methods: [macso-beta]
    sweep: {penalty.beta: [0.2, 0.5, 0.8, 1, 5, 10, 15, 20, 25]}
    tables: {table-15-beta: {kind: metrics}}
  batch-size:
    datasets: [cifar10]
    methods: [macso-batch]
    sweep: {batch_size: [8, 16, 32, 64, 128, 256, 512, 1024]}
    figures: {figure-10-batch-size: {kind: sweep, metrics: [sce, ece, accuracy]}}
  alpha-max:
    datasets: [cifar10, cifar100]
    methods: [macso-alpha]
    sweep: {penalty.alpha_max: [0.2, 0.4, 0.6, 0.8, 1.0]}
    figures: {figure-11-alpha-max: {kind: sweep, split: val, metrics: [accuracy, sce]}}

  modern:
    datasets: [cifar10, cifar100]
    methods: [nll, fl, fl+macso, dca, acls, dual-focal, adafocal, bsce-gra, ps-kd,
              crl, confidence, cals, logit-norm, mixup, regmixup, cutmix, sam, ema, swa, fmfp,
              weight-decay, ensemble]
    search_seeds: 3
    shift: true

  quick: &screening
    datasets: [cifar10-quick, cifar100-quick]
    methods: [nll, fl, fl+macso]
    grids: {focal.gamma: [1, 2], macso.beta: [1]}
  quick-cpu: {<<: *screening, datasets: [cifar10-quick-cpu], seeds: 3}

  # The studies of docs/results.md.
  evidence-cifar10:
    datasets: [cifar10-quick-cpu]
    methods: [nll, fl, fl+mdca, nll+mbls, fl+macso, mixup, swa]
    seeds: 6         # the first only searches, and five are judged
    search_seeds: 1
    shift: true
    calibrators: [temperature]
    # The penalties keep the weight of their papers' headline results.
    grids:
      focal.gamma: [0.1, 0.25, 0.5, 1, 2]
      mdca.beta: [1]
      macso.beta: [1]
      mbls.margin: [4, 6, 10, 15]
      mixup.alpha: [0.005, 0.02, 0.1, 0.4]
      swa.rate: [0.01, 0.03, 0.1, 0.3]
  evidence-resnet56:  # the paper's recipe and headline settings, on one seed
    datasets: [cifar10]
    methods: [nll, fl+macso]
    seeds: 1
    calibrators: [temperature]
    grids: {focal.gamma: [1], macso.beta: [1]}
  evidence-fashion: &evidence
    datasets: [fashion-quick]
    methods: [nll, ls, fl, brier, mmce, flsd, nll+mdca, fl+mdca, nll+mbls, fl+mbls,
              nll+macso, fl+macso, nll/fl+macso, nll-soft, fl-soft,
              macso-corr, macso-mean, macso-kl, macso-per-sample, macso-hard,
              macso-corr-ls0.05, macso-mean-ls0.05, macso-kl-ls0.05,
              macso-corr-ls0.1, macso-mean-ls0.1, macso-kl-ls0.1,
              dca, acls, dual-focal, adafocal, bsce-gra, ps-kd, crl, confidence, cals, logit-norm,
              mixup, regmixup, cutmix, sam, ema, swa, fmfp, weight-decay, ensemble]
    seeds: 10
    search_seeds: 2
    shift: true
    calibrators: [temperature]
    grids:
      label-smoothing.alpha: [0.001, 0.003, 0.01, 0.03, 0.1]
      focal.gamma: [0.1, 0.25, 0.5, 1, 2]
      mmce.beta: [0.5, 2, 8]
      mdca.beta: [0.2, 1, 5]
      mbls.margin: [6, 10, 15, 25]
      macso.beta: &weights [0.04, 0.2, 1, 5]
      soft.gamma: [0.06, 0.125, 0.25, 0.5, 1]
      dca.beta: [0.04, 0.2, 1, 5]
      acls.margin: [6, 10, 15]
      dual-focal.gamma: [0.125, 0.5, 2, 5]
      bsce-gra.gamma: [0.1, 0.25, 0.5, 1]
      bsce-gra.norm: [1, 2, 4]
      crl.beta: [0.25, 1, 4]
      confidence.beta: [0.03, 0.1, 0.3]
      cals.margin: [6, 10, 20]
      logit-norm.tau: [0.01, 0.04, 0.16, 0.5, 2]
      mixup.alpha: [0.005, 0.02, 0.1, 0.4]
      regmixup.alpha: [0.2, 2, 20]
      cutmix.share: [0.01, 0.03, 0.1, 0.3, 1]
      sam.rho: [0.02, 0.05, 0.2]
      ema.horizon: [0.05, 0.15, 0.4, 0.7, 1]
      swa.rate: [0.03, 0.1, 0.3, 1]
      recipe.weight_decay: [1e-4, 5e-4, 2e-3]
  evidence-ablations:  # of the same runs
    <<: *evidence
    methods: [nll, macso-corr, macso-mean, macso-kl, macso-hard, macso-corr-ls0.05, macso-corr-ls0.1]
    focus: macso-corr
    shift: false
    grids: {macso.beta: *weights}
  evidence-newsgroups:
    <<: *evidence
    datasets: [20newsgroups-minilm]
    references: false
    methods: [nll, ls, fl, brier, mmce, flsd, nll+mdca, fl+mdca, nll+mbls, fl+mbls,
              nll+macso, fl+macso, nll-soft, fl-soft,
              dca, acls, dual-focal, adafocal, bsce-gra, ps-kd, crl, confidence, cals, logit-norm,
              mixup, regmixup, sam, ema, swa, fmfp, weight-decay, ensemble]
    shift: false
    grids:
      label-smoothing.alpha: [0.003, 0.01, 0.03, 0.1, 0.3]
      focal.gamma: [0.5, 1, 2, 4, 8]
      mmce.beta: [0.03, 0.125, 0.5, 2, 8]
      mdca.beta: [0.04, 0.2, 1, 5, 25]
      mbls.margin: [4, 6, 10, 15]
      macso.beta: [0.04, 0.2, 1, 5]
      soft.gamma: [0.06, 0.125, 0.25, 0.5, 1]
      dca.beta: [0.04, 0.2, 1, 5]
      acls.margin: [4, 6, 10]
      dual-focal.gamma: [0.5, 2, 5]
      bsce-gra.gamma: [0.5, 1, 2, 4]
      bsce-gra.norm: [1, 2, 4]
      crl.beta: [0.25, 1, 4]
      confidence.beta: [0.01, 0.03, 0.1, 0.3, 1]
      cals.margin: [4, 6, 10, 15, 20]
      logit-norm.tau: [0.01, 0.04, 0.16]
      mixup.alpha: [0.1, 0.4, 2, 8, 32]
      regmixup.alpha: [0.2, 2, 20, 200]
      sam.rho: [0.02, 0.05, 0.2, 0.5, 1.5]
      ema.horizon: [0.05, 0.15, 0.4, 0.7, 1]
      swa.rate: [0.1, 0.3, 1]
      recipe.weight_decay: [5e-4, 2e-3, 8e-3, 3e-2]
