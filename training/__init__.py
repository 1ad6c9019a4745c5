"""The scripts that make the models in the package. Run as `python -m training.NAME`."""
