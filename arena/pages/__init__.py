"""The Arena's pages: the leaderboard, suites, runs, challenges and reruns."""
