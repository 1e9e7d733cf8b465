"""The Scenario protocol, the stages of a cell, and the scheduler."""
