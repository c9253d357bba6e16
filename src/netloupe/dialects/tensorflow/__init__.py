"""TensorFlow's operators, which TFLite, Keras, DLC, BigDL and Acuity also use.

The modules here work on slots. Those in `lower/` read a layer's attributes and inputs, as TensorFlow and TFLite name
them.
"""
