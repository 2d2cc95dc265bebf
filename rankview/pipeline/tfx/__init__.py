"""The steps as a TFX pipeline, with the executors and hooks that its stock components call."""
