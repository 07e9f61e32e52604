"""A Forest to and from XGBoost and ONNX. Each library is imported when it is first needed."""
