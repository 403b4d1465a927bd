from graftwood.criteria import Criteria

class EffectContrast(Criteria):
    min_arm_rows: int
    min_variance_fraction: float
    def __init__(self, min_arm_rows: int = 5, min_variance_fraction: float = 0.05) -> None: ...
