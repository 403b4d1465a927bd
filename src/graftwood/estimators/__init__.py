"""scikit-learn estimators: parameters in, arrays out."""
