"""Where a version's folder keeps what stands beside the SavedModel's graph."""

CONFIG_PATH = "assets.extra/features.yaml"
SIGNALS_PATH = "assets.extra/signals.json"
LEARNER_PATH = "assets.extra/learner.json"
EXAMINATION_PATH = "assets.extra/position_bias.json"
