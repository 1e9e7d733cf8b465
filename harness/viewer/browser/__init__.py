"""What a person would see of a viewer, in a real browser. Importing its modules imports Playwright, which is slow."""
