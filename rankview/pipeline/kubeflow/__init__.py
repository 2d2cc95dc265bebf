"""The pipeline as a package for Kubeflow Pipelines or Vertex AI."""
