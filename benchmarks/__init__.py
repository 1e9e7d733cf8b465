"""Times the harness beside what a person would write without it. docs/performance.md has the method."""
