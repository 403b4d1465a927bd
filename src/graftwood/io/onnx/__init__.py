"""Export to ONNX, alone or inside a scikit-learn pipeline."""

from graftwood.io.onnx.export import to_onnx
from graftwood.io.onnx.pipelines import register_with_skl2onnx

__all__ = ["register_with_skl2onnx", "to_onnx"]
