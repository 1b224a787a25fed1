"""Learned relative positions, from the models' own modules. The small cases are recorded."""

from collections.abc import Iterator

import torch
import transformers
from case import Case, uniform
from transformers.models.beit import modeling_beit as beit_code
from transformers.models.deberta_v2 import modeling_deberta_v2 as deberta_code
from transformers.models.sam import modeling_sam as sam_code
from transformers.models.swin import modeling_swin as swin_code
from transformers.models.swinv2 import modeling_swinv2 as swinv2_code
from transformers.models.wav2vec2_bert import modeling_wav2vec2_bert as w2v_bert_code
from transformers.models.wav2vec2_conformer import modeling_wav2vec2_conformer as conformer_code

DIM = 8
ROUNDING = 1e-6  # of a few products of numbers near 1, in float
# The models form their sinusoids' angles in float, which costs them this much per position.
ANGLE_ROUNDING = 1e-7


def numbered(table: torch.Tensor) -> torch.Tensor:
    """Gives every entry a value of its own, so that no wrong look-up can pass."""
    return table.copy_(torch.arange(table.numel()).view_as(table))


def window_inputs(table: torch.Tensor, size: tuple[int, int], cls: bool) -> dict[str, object]:
    return {"table": table, "height": size[0], "width": size[1], "class_token": cls}


def swin(size: tuple[int, int], recorded: bool = False) -> Case:
    module = swin_code.SwinRelativePositionBias(2, size)
    inputs = window_inputs(numbered(module.relative_position_bias_table), size, cls=False)
    return Case(f"Swin, window {size}", "window", inputs, module(), 0, recorded)


def swinv2(size: tuple[int, int]) -> Case:
    """With zero queries, the attention weights are the softmax of the bias alone."""
    module = swinv2_code.Swinv2SelfAttention(transformers.Swinv2Config(), DIM, 2, size).eval()
    module.query.bias.zero_()
    _, weights = module(torch.zeros(1, size[0] * size[1], DIM), output_attentions=True)
    table = 16 * module.continuous_position_bias_mlp(module.relative_coords_table).sigmoid()
    table = table.view(-1, 2)
    # A softmax loses a constant per row. The diagonal, which is the table's centre, restores it.
    logs = weights[0].log()
    bias = logs - logs.diagonal(dim1=1, dim2=2)[..., None] + table[len(table) // 2, :, None, None]
    inputs = window_inputs(table, size, cls=False)
    return Case(f"Swin V2, window {size}", "window", inputs, bias, 4 * ROUNDING)


def beit(side: int, recorded: bool = False) -> Case:
    config = transformers.BeitConfig(image_size=16 * side, patch_size=16, num_attention_heads=2)
    module = beit_code.BeitRelativePositionBias(config)
    size = (side, side)
    inputs = window_inputs(numbered(module.relative_position_bias_table), size, cls=True)
    return Case(f"BEiT, window {size}", "window", inputs, module(size), 0, recorded)


def mpnet() -> Iterator[Case]:
    name = "sentence-transformers/all-mpnet-base-v2"
    encoder = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).encoder
    table = encoder.relative_attention_bias.weight
    for tokens, heads, recorded in ((384, 12, False), (14, 1, True)):
        bias = encoder.compute_position_bias(torch.zeros(1, tokens, 1))[:, :heads]
        inputs = {"table": table[:, :heads], "tokens": tokens}
        yield Case(f"{name}, {tokens} tokens", "mpnet", inputs, bias, 0, recorded)


def shaw(tokens: int, left: int, right: int, recorded: bool = False) -> Case:
    config = transformers.Wav2Vec2BertConfig(
        hidden_size=DIM,
        num_attention_heads=1,
        position_embeddings_type="relative_key",
        left_max_position_embeddings=left,
        right_max_position_embeddings=right,
    )
    module = w2v_bert_code.Wav2Vec2BertSelfAttention(config)
    embeddings = module.distance_embedding.weight.copy_(uniform(left + 1 + right, DIM))
    q = uniform(1, 1, tokens, DIM)
    _, bias = w2v_bert_code._apply_relative_key_position_encoding(module, q, q)
    inputs = {"q": q, "embeddings": embeddings, "left": left, "right": right}
    return Case(f"w2v-BERT, {tokens} tokens", "shaw", inputs, bias, ROUNDING, recorded)


def conformer(tokens: int, recorded: bool = False) -> Case:
    config = transformers.Wav2Vec2ConformerConfig(
        hidden_size=DIM, num_attention_heads=1, position_embeddings_type="relative"
    )
    module = conformer_code.Wav2Vec2ConformerSelfAttention(config)
    projection = module.linear_pos.weight.copy_(uniform(DIM, DIM))
    module.pos_bias_v.copy_(uniform(1, DIM))
    q = uniform(1, 1, tokens, DIM)
    sinusoids = conformer_code.Wav2Vec2ConformerRelPositionalEmbedding(config)(q[0])
    _, bias = conformer_code._apply_relative_position_encoding(module, q, q, sinusoids)
    inputs = {"q": q + module.pos_bias_v, "projection": projection.T, "keys": tokens}
    tolerance = ROUNDING + tokens * ANGLE_ROUNDING
    return Case(f"Conformer, {tokens} tokens", "conformer", inputs, bias, tolerance, recorded)


def xlnet(queries: int, memory: int, recorded: bool = False) -> Case:
    config = transformers.XLNetConfig(vocab_size=1, d_model=DIM, n_head=1, n_layer=1, d_inner=1)
    model = transformers.XLNetModel(config)
    attention = model.layer[0].rel_attn
    keys = memory + queries
    q, projection = uniform(queries, DIM), uniform(DIM, DIM)
    embeddings = model.relative_positional_encoding(queries, keys)[:, 0] @ projection
    bias = attention.rel_shift_bnij((q @ embeddings.T)[None, None], klen=keys) * attention.scale
    inputs = {"q": q, "projection": projection, "keys": keys}
    tolerance = ROUNDING + keys * ANGLE_ROUNDING
    name = f"XLNet, {queries} tokens after a memory of {memory}"
    return Case(name, "xlnet", inputs, bias, tolerance, recorded)


def deberta(tokens: int, buckets: int, max_distance: int, recorded: bool = False) -> Case:
    config = transformers.DebertaV2Config(
        hidden_size=DIM,
        num_attention_heads=1,
        relative_attention=True,
        pos_att_type=["c2p", "p2c"],
        position_buckets=buckets,
        max_relative_positions=max_distance,
    )
    module = deberta_code.DisentangledSelfAttention(config)
    for layer, weight in zip(
        (module.pos_key_proj, module.pos_query_proj), uniform(2, DIM, DIM), strict=True
    ):
        layer.weight.copy_(weight / 2)
        layer.bias.zero_()
    embeddings = uniform(2 * module.pos_ebd_size, DIM)
    q, k = uniform(2, 1, tokens, DIM)
    inputs = {
        "q": q,
        "k": k,
        "pos_key": module.pos_key_proj(embeddings),
        "pos_query": module.pos_query_proj(embeddings),
        "buckets": buckets,
        "max_distance": max_distance,
    }
    bias = module.disentangled_attention_bias(q, k, None, embeddings, 3)
    name = f"DeBERTa c2p + p2c, {tokens} tokens, buckets {buckets} up to {max_distance}"
    return Case(name, "deberta", inputs, bias, ROUNDING, recorded)


def deberta_columns(buckets: int, max_distance: int, recorded: bool = False) -> Case:
    reach = max_distance + 8
    query_minus_key = torch.arange(reach, -reach - 1, -1)
    bucket = deberta_code.make_log_bucket_position(query_minus_key, buckets, max_distance)
    columns = (bucket + buckets).clamp(0, 2 * buckets - 1)
    inputs = {"buckets": buckets, "max_distance": max_distance, "reach": reach}
    name = f"DeBERTa's {buckets} log buckets up to {max_distance}"
    return Case(name, "deberta_columns", inputs, columns, 0, recorded)


def sam(size: tuple[int, int], recorded: bool = False) -> Case:
    config = transformers.SamVisionConfig(hidden_size=DIM, num_attention_heads=1)
    module = sam_code.SamVisionAttention(config, window_size=1)
    tokens = size[0] * size[1]
    q = uniform(1, tokens, DIM)
    rel_pos_h, rel_pos_w = uniform(2 * size[0] - 1, DIM), -uniform(2 * size[1] - 1, DIM)
    bias = module.get_decomposed_rel_pos(q, rel_pos_h, rel_pos_w, size, size)
    inputs = {"q": q, "rel_pos_h": rel_pos_h, "rel_pos_w": rel_pos_w, "width": size[1]}
    return Case(f"SAM, window {size}", "sam", inputs, bias.reshape(tokens, tokens), 0, recorded)


def cases() -> Iterator[Case]:
    yield from (swin((2, 3), recorded=True), swin((7, 7)), swin((12, 12)), swinv2((8, 8)))
    yield from (beit(3, recorded=True), beit(14), beit(24))
    yield from mpnet()
    yield from (shaw(8, 4, 2, recorded=True), shaw(200, 64, 8))
    yield from (conformer(6, recorded=True), conformer(150))
    yield from (xlnet(4, 3, recorded=True), xlnet(64, 0), xlnet(64, 96))
    yield from (deberta(10, 6, 9, recorded=True), deberta(600, 256, 512))
    yield from (deberta(7, -1, 4, recorded=True), deberta(600, -1, 512))
    yield deberta_columns(256, 512, recorded=True)
    yield from (deberta_columns(256, 1024), deberta_columns(512, 4096), deberta_columns(32, 128))
    yield from (sam((2, 3), recorded=True), sam((14, 14)))
