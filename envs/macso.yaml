# Everything that macso needs, at the versions of constraints.txt.
name: macso
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - filelock==4.7.0
      - huggingface_hub==2.8.0
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - numpy==2.4.6
      - pandas==3.1.2
      - pillow==13.0.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pygments==2.21.1
      - pyyaml==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - threadpoolctl==3.8.0
      - timm==1.0.32
      - torch==2.14.1
      - torchvision==0.29.1
      - tqdm==4.70.2
      - typer==0.31.1
      - urllib3==2.8.1
