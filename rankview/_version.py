__version__ = "0.3.0"
"""The version of Rankview, as `rankview --version` prints it."""
