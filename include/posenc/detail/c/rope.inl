// The C functions of RoPE and of rotations.

POSENC_API posenc_status posenc_rope_create(int64_t head_dim, posenc_pairing pairing, double base,
                                            posenc_rope** rope) {
  return create(__func__, rope, [&] {
    return RoPE<float>(index_of(head_dim, "head_dim"), pairing_of(pairing), {.base = base});
  });
}

POSENC_API posenc_status posenc_rope_create_with(const posenc_rope_options* options,
                                                 posenc_rope** rope) {
  return create(__func__, rope,
                [&] { return RopeOptionsReader(required(options, "options")).read(); });
}

POSENC_API posenc_status posenc_rope_for_length(const posenc_rope* rope, int64_t length,
                                                posenc_rope** longer, int32_t* keys_stale) {
  bool stale = false;
  const posenc_status status = create(__func__, longer, [&] {
    required(keys_stale, "keys_stale");
    stale = required(rope, "rope").value.keys_stale_at(length);
    return rope->value.for_length(length);
  });
  if (status == POSENC_OK) *keys_stale = stale ? 1 : 0;
  return status;
}

POSENC_API posenc_status posenc_rope_describe(const posenc_rope* rope, posenc_rope_info* info) {
  return guarded(__func__, [&] {
    const RoPE<float>& value = required(rope, "rope").value;
    required(info, "info") = {
        value.head_dim(),
        value.rotary_dim(),
        value.pairing() == Pairing::Halves ? POSENC_HALVES : POSENC_INTERLEAVED,
        value.axes(),
        value.max_length().value_or(0),
        value.attention_factor(),
        value.softmax_scale_factor(),
        value.options().pairing_groups,
        {}};
  });
}

POSENC_API posenc_status posenc_rope_apply(const posenc_rope* rope, const posenc_tensor* x,
                                           const int64_t* ids, int64_t count) {
  return guarded(__func__, [&] {
    with_tensor(x, "x", [&](auto view) {
      required(rope, "rope").value.apply(view, list_of(ids, count, "ids"));
    });
  });
}

POSENC_API posenc_status posenc_rope_apply_to(const posenc_rope* rope, const posenc_tensor* source,
                                              const posenc_tensor* destination, const int64_t* ids,
                                              int64_t count) {
  return guarded(__func__, [&] {
    with_tensors(source, destination, [&](auto from, auto to) {
      required(rope, "rope").value.apply_to(from, to, list_of(ids, count, "ids"));
    });
  });
}

POSENC_API posenc_status posenc_rope_apply_to_slots(const posenc_rope* rope,
                                                    const posenc_tensor* source,
                                                    const posenc_tensor* cache,
                                                    const int64_t* slots, const int64_t* ids,
                                                    int64_t count) {
  return guarded(__func__, [&] {
    with_slots(source, cache, slots, [&](auto from, auto to) {
      required(rope, "rope").value.apply_to(from, to, list_of(ids, count, "ids"));
    });
  });
}

POSENC_API posenc_status posenc_rope_shift(const posenc_rope* rope, const posenc_tensor* keys,
                                           const int64_t* distances, int64_t count) {
  return guarded(__func__, [&] {
    const RoPE<float>& value = required(rope, "rope").value;
    const auto list = list_of(distances, count, "distances");
    with_tensor(keys, "keys", [&](auto view) {
      if (count == 1) {
        value.shift(view, list[0]);
      } else {
        value.shift(view, list);
      }
    });
  });
}

POSENC_API posenc_status posenc_rope_free(posenc_rope* rope) { return destroy(rope); }

POSENC_API posenc_status posenc_rotation_create(posenc_rotation** rotation) {
  return create(__func__, rotation, [] { return Rotation<float>(); });
}

POSENC_API posenc_status posenc_rotation_fill(posenc_rotation* rotation, const posenc_rope* rope,
                                              const int64_t* ids, int64_t count, int32_t axes) {
  return guarded(__func__, [&] {
    require_within(call, "axes", axes, 1, max_axes);
    const Index tokens = checked_rows<int64_t>(call, "count", count, axes);
    const View<const int64_t> matrix{list_of(ids, count * axes, "ids").data(), tokens, axes, axes,
                                     1};
    required(rope, "rope")
        .value.refill(required(rotation, "rotation").value,
                      Positions(PositionList::of_ids(matrix)));
  });
}

POSENC_API posenc_status posenc_rotation_apply(const posenc_rotation* rotation,
                                               const posenc_tensor* x) {
  return guarded(__func__, [&] {
    with_tensor(x, "x", [&](auto view) { required(rotation, "rotation").value.apply(view); });
  });
}

POSENC_API posenc_status posenc_rotation_apply_to(const posenc_rotation* rotation,
                                                  const posenc_tensor* source,
                                                  const posenc_tensor* destination) {
  return guarded(__func__, [&] {
    with_tensors(source, destination, [&](auto from, auto to) {
      required(rotation, "rotation").value.apply_to(from, to);
    });
  });
}

POSENC_API posenc_status posenc_rotation_apply_to_slots(const posenc_rotation* rotation,
                                                        const posenc_tensor* source,
                                                        const posenc_tensor* cache,
                                                        const int64_t* slots) {
  return guarded(__func__, [&] {
    with_slots(source, cache, slots, [&](auto from, auto to) {
      required(rotation, "rotation").value.apply_to(from, to);
    });
  });
}

POSENC_API posenc_status posenc_rotation_export(const posenc_rotation* rotation,
                                                const posenc_tensor* cos,
                                                const posenc_tensor* sin) {
  return guarded(__func__, [&] {
    with_tensor(cos, "cos", [&]<class T>(TensorView<T> cosines) {
      require_unused(required(sin, "sin").reserved, "sin");
      if (sin->type != cos->type)
        fail(call, {"sin must have the type of cos, got ", sin->type, " and ", cos->type});
      required(rotation, "rotation").value.export_tables(cosines, view_as<T>(*sin));
    });
  });
}

POSENC_API posenc_status posenc_rotation_free(posenc_rotation* rotation) {
  return destroy(rotation);
}
