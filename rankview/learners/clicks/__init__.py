"""Position bias in click logs: estimating it, and weighing each click by it."""
