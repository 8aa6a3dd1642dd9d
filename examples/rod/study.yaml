# scalebridge upscale examples/rod/study.yaml --out runs/rod
fine: {factory: "rod:fine", options: {segments: 20}}
coarse: rod:coarse
measurements: {small: MPa, medium: MPa, large: MPa}
held_out: [medium]
prior:
  E: {mean: 15000, std: 8000, unit: MPa}
  strength: {mean: 100, std: 50, unit: MPa}
realisations: 400
