"""Import and export of ONNX graphs."""
