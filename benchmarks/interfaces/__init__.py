"""Each public function and command that handles data, beside what a user would otherwise call."""
