"""A run on this machine: its folder, its input, and the two engines that run its steps."""
