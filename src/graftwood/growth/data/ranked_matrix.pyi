class RankedMatrix:
    n_rows: int
    n_features: int
    n_incomplete: int
    is_sparse: bool
    has_categories: bool
