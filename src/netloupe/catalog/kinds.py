"""The names that all formats share for what an operator does, by family.

If no kind fits an operator, its kind is ONNX's name for it in snake case, or else its own name. Add the new kind to
`FAMILIES` and to docs/kinds.md.
"""

from __future__ import annotations


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Depthwise, grouped, 1-D and 3-D convolutions are all "convolution". "dense" has a weight of its own.
RECURRENT = _kinds("rnn lstm gru")
PRODUCTS = RECURRENT | _kinds(
    "convolution deconvolution deformable_convolution separable_convolution locally_connected "
    "dense matmul einsum bilinear attention mixture_of_experts"
)
"""The kinds that have MACs."""

ACTIVATIONS = _kinds(
    "activation relu relu6 leaky_relu prelu clip elu selu celu gelu sigmoid hard_sigmoid log_sigmoid tanh "
    "swish hard_swish mish softplus softsign threshold shrink"
)
UNARY = _kinds(
    "unary abs neg sign floor ceil round square sqrt rsqrt reciprocal exp log erf power "
    "sin cos tan asin acos atan sinh cosh asinh acosh atanh not"
)
BINARY = _kinds(
    "binary add sub mul div floor_div mod pow max min squared_difference "
    "equal not_equal less less_equal greater greater_equal and or xor where"
)
CHANNEL_AFFINE = _kinds("batch_norm scale bias")
NORMALIZATIONS = CHANNEL_AFFINE | _kinds(
    "instance_norm layer_norm group_norm rms_norm l2_normalize lrn mvn softmax log_softmax"
)
POOLS = _kinds("pool max_pool average_pool lp_pool unpool")
REDUCTIONS = _kinds(
    "reduce reduce_sum reduce_mean reduce_max reduce_min reduce_prod argmax argmin top_k cumulative_sum moments"
)
RESHAPES = _kinds("reshape flatten squeeze unsqueeze")
# "fork" copies its input to each output; "split" cuts it into parts; "slice" takes one part.
MOVES = _kinds(
    "permute concat split slice stack unstack pad tile expand gather gather_nd scatter reverse resize "
    "depth_to_space space_to_depth batch_to_space space_to_batch channel_shuffle grid_sample unfold fold "
    "embedding one_hot shape range fill"
)
CONVERSIONS = _kinds("cast quantize dequantize requantize fake_quantize")
PASS_THROUGH = _kinds("fork identity dropout")
DETECTION = _kinds("prior_box detection_output proposal nms roi_pool roi_align")
# "input" also covers data layers. "constant" has no inputs, and holds its tensor as a weight.
STRUCTURE = _kinds("input output constant if loop call loss metric custom")

FAMILIES = {
    "Convolutions, matrix products and recurrent layers": PRODUCTS,
    "Activations": ACTIVATIONS | _kinds("thresholded_relu s_relu tanh_shrink glu geglu swiglu squash"),
    "Element-wise, one input": UNARY
    | _kinds("cbrt expm1 log1p logit erfc lgamma digamma is_finite is_inf is_nan real imag bitwise_not"),
    "Element-wise, several inputs": BINARY
    | _kinds("atan2 mean axpy multiply_add bit_shift bitwise_and bitwise_or bitwise_xor element_wise_mux expression"),
    "Normalisations": NORMALIZATIONS | _kinds("local_normalization softmin hardmax"),
    "Pooling": POOLS | _kinds("spatial_pyramid_pool reduce_window"),
    "Reductions": REDUCTIONS
    | _kinds(
        "reduce_all reduce_any reduce_l2 cum_prod log_cum_sum_exp segment_sum segment_prod segment_max segment_min"
    ),
    "Reshapes": RESHAPES,
    "Rearranging and creating tensors": MOVES
    | _kinds(
        "gather_elements dynamic_slice update_slice center_crop_pad dilate repeat roll reverse_sequence "
        "batch_permutation rank size broadcast_args"
    ),
    "Searching and sorting": _kinds("compress non_zero unique sort bucketize"),
    "Conversions": CONVERSIONS | _kinds("bit_cast bitcast pack_bits unpack_bits dequantize_packed choose_scale"),
    "Pass-through": PASS_THROUGH,
    "Detection": DETECTION
    | _kinds("box_decoder axis_aligned_bbox_transform collect_rpn_proposals distribute_fpn_proposals"),
    "Images": _kinds(
        "image_decoder color_conversion crop_and_resize extract_glimpse affine_grid image_transform "
        "image_projection_transform normalize_input preprocess postprocess"
    ),
    "Matrices and distances": _kinds(
        "det inverse diag matrix_diag matrix_set_diag eye_like trilu cosine_similarity distance mixture"
    ),
    "Signals": _kinds("dft stft istft blackman_window hamming_window hann_window mel_weight_matrix"),
    "Sequences and state": _kinds(
        "lstm_unit svdf rotary_embedding sequence_mask masking continuation_indicator concat_shift stack_concat buffer"
    ),
    "Random numbers": _kinds(
        "random_normal random_normal_like random_uniform random_uniform_like random_bits bernoulli multinomial"
    ),
    "Sparse tensors": _kinds("create_sparse get_sparse_indices get_sparse_values sparse_to_dense densify"),
    "Text and look-up": _kinds(
        "string_concat string_split string_normalizer regex_full_match tf_idf_vectorizer skip_gram lsh_projection "
        "embedding_bag concat_embeddings hashtable hashtable_find hashtable_import hashtable_lookup hashtable_size"
    ),
    "Containers": _kinds(
        "sequence_construct sequence_empty sequence_at sequence_insert sequence_erase sequence_length "
        "split_to_sequence concat_from_sequence optional optional_get_element optional_has_element pack unpack "
        "select_element"
    ),
    "Classical machine learning": _kinds(
        "linear_classifier linear_regressor svm_classifier svm_regressor tree_ensemble tree_ensemble_classifier "
        "tree_ensemble_regressor array_feature_extractor binarizer cast_map category_mapper dict_vectorizer "
        "feature_vectorizer imputer label_encoder normalizer one_hot_encoder scaler zip_map"
    ),
    "Training": _kinds("gradient momentum adagrad adam route_train"),
    "Graph structure and control flow": STRUCTURE
    | _kinds("switch merge assert variable read_variable assign_variable"),
}
"""Every kind, in exactly one family. The sets above hold only the kinds that the analyses know how to treat."""

ALL = frozenset(kind for family in FAMILIES.values() for kind in family)

KEEPS_AXES = (
    ACTIVATIONS
    | UNARY
    | BINARY
    | NORMALIZATIONS
    | CONVERSIONS
    | PASS_THROUGH
    | POOLS
    | _kinds("convolution deconvolution concat split slice pad tile resize channel_shuffle output")
)
"""Kinds whose output axes mean the same as their first input's, if the two have the same rank."""

VAGUE = _kinds("custom activation unary binary reduce loss metric")
"""Kinds that name a family only: two operators of such a kind may compute different things."""

SPECIAL_CASE_OF = {
    "relu": _kinds("leaky_relu clip"),
    "relu6": _kinds("clip"),
    "leaky_relu": _kinds("prelu"),
    "max_pool": _kinds("pool"),
    "average_pool": _kinds("pool"),
    "flatten": _kinds("reshape"),
    "squeeze": _kinds("reshape"),
    "unsqueeze": _kinds("reshape"),
    "dense": _kinds("matmul"),
    "scale": _kinds("batch_norm mul"),
    "bias": _kinds("add scale"),
    "embedding": _kinds("gather"),
    "square": _kinds("power pow"),
    "sqrt": _kinds("power pow"),
}
"""For each kind, the more general kinds that can compute it in a single operator."""
