"""The ONNX domain `com.microsoft`, whose ops are kept with those of `onnx`."""
