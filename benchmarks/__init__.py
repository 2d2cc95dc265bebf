"""Speed, memory and quality beside the peers, each measured in one run."""
