"""The IRLS loop, the p by p algebra and the checks on its answer. It sees sums over rows, and no pandas."""
