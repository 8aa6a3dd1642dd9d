# The paper's three networks, each on 900 images of 64² with 100 for validation and 100 for the test.
variants:
  uresnet: {training.model: uresnet}
  fno-dft: {training.model: fno-dft}
  fno-dct: {training.model: fno-dct}
