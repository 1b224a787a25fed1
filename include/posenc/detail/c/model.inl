// The C functions of models.

POSENC_API posenc_status posenc_model_open(const char* path, posenc_model** model) {
  return create(__func__, model, [&] { return open_model(&required(path, "path")); });
}

POSENC_API posenc_status posenc_model_describe(const posenc_model* model, posenc_model_info* info) {
  return guarded(__func__, [&] {
    const ModelPositions& value = required(model, "model").value;
    required(info, "info") = {value.layers(),
                              value.rope_count(),
                              value.first_position(),
                              value.learned_table().value_or(LearnedTable{}).rows,
                              value.t5_table().value_or(T5Table{}).buckets,
                              std::ssize(model->unapplied),
                              value.t5_table().value_or(T5Table{}).per_layer ? 1 : 0,
                              {}};
  });
}

POSENC_API posenc_status posenc_model_describe_layer(const posenc_model* model, int64_t layer,
                                                     posenc_layer_info* info) {
  return guarded(__func__, [&] {
    const ModelPositions& value = required(model, "model").value;
    const Index index = index_of(layer, "layer");
    required(info, "info") = {value.rope_index(index).value_or(-1), value.heads(index).offset, {}};
  });
}

POSENC_API posenc_status posenc_model_query_scale(const posenc_model* model, int64_t layer,
                                                  int64_t position, double* scale) {
  return guarded(__func__, [&] {
    required(scale, "scale") =
        required(model, "model").value.query_scale(index_of(layer, "layer"), position);
  });
}

POSENC_API posenc_status posenc_model_unapplied(const posenc_model* model, int64_t index,
                                                const char** name, const char** effect) {
  return guarded(__func__, [&] {
    const std::vector<Unapplied>& all = required(model, "model").unapplied;
    require_within(call, "index", index, 0, std::ssize(all) - 1);
    required(name, "name");
    required(effect, "effect");
    *name = all[static_cast<std::size_t>(index)].name.c_str();
    *effect = all[static_cast<std::size_t>(index)].effect.c_str();
  });
}

POSENC_API posenc_status posenc_model_rope(const posenc_model* model, int64_t layer,
                                           posenc_rope** rope) {
  return create(__func__, rope, [&] {
    return required(model, "model").value.rope<float>(index_of(layer, "layer"));
  });
}

POSENC_API posenc_status posenc_model_embedding(const posenc_model* model,
                                                const posenc_tensor* weights,
                                                posenc_embedding** embedding) {
  return create(__func__, embedding,
                [&] { return embedding_of(required(model, "model").value, weights); });
}

POSENC_API posenc_status posenc_model_bias(const posenc_model* model, const posenc_tensor* weights,
                                           posenc_bias** bias) {
  return create(__func__, bias, [&] { return bias_of(required(model, "model").value, weights); });
}

POSENC_API posenc_status posenc_model_encoder(const posenc_model* model, posenc_model** encoder) {
  return create(__func__, encoder, [&] { return required(model, "model").value.encoder(); });
}

POSENC_API posenc_status posenc_model_free(posenc_model* model) { return destroy(model); }
