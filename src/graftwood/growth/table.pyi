class CodedTable:
    n_rows: int
    n_features: int
    is_sparse: bool
    has_categories: bool
    has_missing: bool
