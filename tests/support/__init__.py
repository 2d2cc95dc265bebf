"""What several test files share: data, oracles, servers and facts about the environment."""
