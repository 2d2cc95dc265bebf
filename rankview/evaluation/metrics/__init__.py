"""The ranking metrics, their intervals, and measuring runs against judgments."""
