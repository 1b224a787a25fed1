// The C functions of the encodings that are added: embeddings and biases.

POSENC_API posenc_status posenc_sinusoidal_create(const posenc_sinusoidal_options* options,
                                                  posenc_embedding** embedding) {
  return create(__func__, embedding, [&] {
    const posenc_sinusoidal_options& given = required(options, "options");
    require_unused(given.reserved, "the options");
    SinusoidalOptions table{.layout = pairing_of(given.layout)};
    if (is_set(given.base)) table.base = given.base;
    if (flag_of(given.inclusive, "inclusive")) table.spacing = Spacing::Inclusive;
    if (flag_of(given.has_padding_row, "has_padding_row")) {
      table.padding_row = given.padding_row;
    } else if (given.padding_row != 0) {
      fail(call, {"padding_row is ", given.padding_row, ", so set has_padding_row too"});
    }
    return SinusoidalPE<float>(index_of(given.dim, "dim"), table);
  });
}

POSENC_API posenc_status posenc_learned_create(const posenc_tensor* weights, int64_t row_offset,
                                               int64_t padding_row, posenc_embedding** embedding) {
  return create(__func__, embedding, [&] {
    LearnedOptions options{.row_offset = index_of(row_offset, "row_offset")};
    if (padding_row != -1) options.padding_row = index_of(padding_row, "padding_row");
    return LearnedPE<float>(table_of(weights), options);
  });
}

POSENC_API posenc_status posenc_embedding_add(const posenc_embedding* embedding,
                                              const posenc_tensor* x, const int64_t* ids,
                                              int64_t count) {
  return guarded(__func__, [&] {
    with_tensor(x, "x", [&](auto view) {
      encode_embeddings(required(embedding, "embedding").value, view, list_of(ids, count, "ids"));
    });
  });
}

POSENC_API posenc_status posenc_embedding_free(posenc_embedding* embedding) {
  return destroy(embedding);
}

POSENC_API posenc_status posenc_alibi_create(int64_t heads, double max_bias, double scale,
                                             posenc_bias** bias) {
  return create(__func__, bias, [&] {
    return ALiBi<float>(index_of(heads, "heads"), {.max_bias = max_bias, .scale = scale});
  });
}

POSENC_API posenc_status posenc_t5_create(const posenc_tensor* weights, int32_t causal,
                                          int64_t max_distance, posenc_bias** bias) {
  return create(__func__, bias, [&] {
    const auto direction =
        flag_of(causal, "causal") ? T5Direction::Causal : T5Direction::Bidirectional;
    return T5Bias<float>(table_of(weights), direction, {max_distance});
  });
}

POSENC_API posenc_status posenc_bias_add(const posenc_bias* bias, const posenc_tensor* scores,
                                         const int64_t* query_ids, int64_t query_count,
                                         const int64_t* key_ids, int64_t key_count) {
  return guarded(__func__, [&] {
    const auto queries = list_of(query_ids, query_count, "query_ids");
    const auto keys = list_of(key_ids, key_count, "key_ids");
    with_tensor(scores, "scores", [&](auto view) {
      std::visit([&](const auto& held) { held.apply(view, queries, keys); },
                 required(bias, "bias").value);
    });
  });
}

POSENC_API posenc_status posenc_bias_free(posenc_bias* bias) { return destroy(bias); }
