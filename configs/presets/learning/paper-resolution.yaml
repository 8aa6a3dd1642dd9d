# UResNet on the same cells at two resolutions.
variants:
  64-pixels: {data.size: 64}
  128-pixels: {data.size: 128}
