"""The part of TensorFlow's protobuf schema that netloupe reads. It is used to convert text and JSON to binary."""

from __future__ import annotations

DATA_TYPES = {
    "DT_FLOAT": "float32",
    "DT_DOUBLE": "float64",
    "DT_INT32": "int32",
    "DT_UINT8": "uint8",
    "DT_INT16": "int16",
    "DT_INT8": "int8",
    "DT_STRING": "string",
    "DT_COMPLEX64": "complex64",
    "DT_INT64": "int64",
    "DT_BOOL": "bool",
    "DT_QINT8": "int8",
    "DT_QUINT8": "uint8",
    "DT_QINT32": "int32",
    "DT_BFLOAT16": "bfloat16",
    "DT_QINT16": "int16",
    "DT_QUINT16": "uint16",
    "DT_UINT16": "uint16",
    "DT_COMPLEX128": "complex128",
    "DT_HALF": "float16",
    "DT_RESOURCE": "resource",
    "DT_VARIANT": "variant",
    "DT_UINT32": "uint32",
    "DT_UINT64": "uint64",
    "DT_FLOAT8_E5M2": "float8_e5m2",
    "DT_FLOAT8_E4M3FN": "float8_e4m3fn",
    "DT_FLOAT8_E4M3FNUZ": "float8_e4m3fnuz",
    "DT_FLOAT8_E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "DT_FLOAT8_E5M2FNUZ": "float8_e5m2fnuz",
    # TensorFlow keeps each of these in a byte of its own.
    "DT_INT4": "int8",
    "DT_UINT4": "uint8",
}
"""The element types in the order of their numbers, from 1."""

_VALUES = "s=2:bytes i=3:int f=4:float b=5:bool type=6:DataType shape=7:Shape tensor=8:Tensor"

MESSAGES = {
    "SavedModel": "saved_model_schema_version=1:int meta_graphs=2:MetaGraphDef",
    "MetaGraphDef": "meta_info_def=1:MetaInfo graph_def=2:GraphDef collection_def=4:{Collection} "
    "signature_def=5:{Signature} asset_file_def=6:AssetFile object_graph_def=7:ObjectGraph",
    "MetaInfo": "tags=4:string tensorflow_version=5:string",
    "AssetFile": "filename=2:string",
    "Collection": "bytes_list=2:BytesList",
    "BytesList": "value=1:bytes",
    "Signature": "inputs=1:{TensorInfo} outputs=2:{TensorInfo}",
    "TensorInfo": "name=1:string dtype=2:DataType tensor_shape=3:Shape coo_sparse=4:Sparse "
    "composite_tensor=5:Composite",
    "Sparse": "values_tensor_name=1:string indices_tensor_name=2:string dense_shape_tensor_name=3:string",
    "Composite": "components=2:TensorInfo",
    "ObjectGraph": "nodes=1:Object concrete_functions=2:{ConcreteFunction}",
    "Object": "children=1:Child function=6:SavedFunction variable=7:Variable constant=9:Constant",
    "Child": "node_id=1:int local_name=2:string",
    "SavedFunction": "concrete_functions=1:string",
    "Variable": "dtype=1:DataType shape=2:Shape trainable=3:bool name=6:string",
    "Constant": "operation=1:string",
    "ConcreteFunction": "bound_inputs=2:int",
    "GraphDef": "node=1:Node library=2:Library versions=4:Versions",
    "Versions": "producer=1:int",
    "Library": "function=1:Function",
    "Function": "signature=1:OpDef node_def=3:Node ret=4:{string} attr=5:{AttrValue} control_ret=6:{string}",
    "OpDef": "name=1:string input_arg=2:Argument output_arg=3:Argument",
    "Argument": "name=1:string type=3:DataType",
    "Node": "name=1:string op=2:string input=3:string attr=5:{AttrValue}",
    "AttrValue": f"list=1:List {_VALUES} placeholder=9:string func=10:NamedFunction",
    "List": f"{_VALUES} func=9:NamedFunction",
    "NamedFunction": "name=1:string",
    "Shape": "dim=2:Dim unknown_rank=3:bool",
    "Dim": "size=1:int",
    "Tensor": "dtype=1:DataType tensor_shape=2:Shape tensor_content=4:bytes float_val=5:float double_val=6:double "
    "int_val=7:int string_val=8:bytes scomplex_val=9:float int64_val=10:int bool_val=11:bool dcomplex_val=12:double "
    "half_val=13:int uint32_val=16:int uint64_val=17:int float8_val=18:bytes",
}
"""Each message's fields as `name=number:type`. A type in braces is a map from strings to that type."""

UNREAD = {
    "Node": "device experimental_debug_info experimental_type",
    "AttrValue": "",
    "List": "",
    "Shape": "",
    "Dim": "name",
    "Tensor": "version_number resource_handle_val variant_val",
}
"""The fields that we know but do not read, for the messages in which a misspelt field would change the graph."""
