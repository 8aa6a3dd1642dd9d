# k from a predicted flux field, against k regressed directly.
variants:
  through-flux: {training.model: uresnet}
  direct: {training.model: direct-k}
