"""Say beforehand what will stop a converter to TFLite or ONNX. Nothing is converted here."""
