"""What all solvers share: checked input, linear algebra, robust kernels and the iteration that joins them."""
