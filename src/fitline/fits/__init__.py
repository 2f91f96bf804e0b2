"""The public fitting functions, their results and model files."""
