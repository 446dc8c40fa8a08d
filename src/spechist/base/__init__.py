"""What every method builds on: estimators, prediction, saved records, argument checks."""
