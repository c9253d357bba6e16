"""TensorFlow's operators that TFLite, Keras, DLC, BigDL and Acuity have taken over.

The modules here work on slots. Those in `lower/` read a layer, as TensorFlow and TFLite spell it.
"""
