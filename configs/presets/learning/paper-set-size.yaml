# UResNet with ever fewer training images.
variants:
  900-images: {training.train: 900}
  600-images: {training.train: 600}
  300-images: {training.train: 300}
  100-images: {training.train: 100}
