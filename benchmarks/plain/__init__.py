"""The baselines. They use nothing of the harness, so that their verdicts are a second opinion."""
