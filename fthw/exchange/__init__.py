"""Models in from ONNX, torch and scikit-learn, and out to ONNX."""
