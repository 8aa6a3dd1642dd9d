# UResNet for flow at 0°, 90° and 45° to the microstructure.
variants:
  0-degrees: {training.direction: 1}
  90-degrees: {training.direction: 0}
  45-degrees: {data.rotation: 45}
