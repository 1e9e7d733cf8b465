"""A pytest plugin that shows the cells of a matrix file as tests."""
