"""The keys that a model type needs, beyond its defaults, before transformers can run it."""

from typing import Any

Config = dict[str, Any]

LAYERS = 6

STARTING_KEYS: dict[str, Config] = {
    "bamba": {"attn_layer_indices": [0]},
    "chameleon": {"vocabulary_map": {"<image>": 1}},
    "cohere_compass_text": {
        "rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 10000.0}}
    },
    "dbrx": {"attn_config": {"rope_theta": 10000.0, "clip_qkv": 8}},
    "deepseek_ocr2_text": {"mlp_layer_types": ["dense"] * LAYERS},
    "diffusion_gemma_text": {"num_experts": 2, "top_k_experts": 1, "moe_intermediate_size": 8},
    "dots1": {"n_routed_experts": 2, "n_shared_experts": 1, "num_experts_per_tok": 1},
    "dots3_note_vision_encoder": {"num_hidden_layers": 42},
    "esm": {"vocab_size": 33, "pad_token_id": 1, "position_embedding_type": "rotary"},
    "falcon_h1": {"mamba_chunk_size": 8, "mamba_d_state": 2},
    "gemma3n_text": {"num_kv_shared_layers": 0},
    "gemma4_text": {"hidden_size_per_layer_input": 0},
    "glm4_moe": {"head_dim": 128},
    "glm4v_moe_text": {"head_dim": 128},
    "glm4v_text": {"partial_rotary_factor": 0.5},
    "glm_image_text": {"partial_rotary_factor": 0.5},
    "granitemoehybrid": {"position_embedding_type": "rope", "layer_types": ["attention"] * LAYERS},
    "hunyuan_v1_dense": {"head_dim": 128},
    "hunyuan_v1_moe": {"head_dim": 128},
    "hunyuan_vl_text": {"head_dim": 128},
    "hy_v4": {"indexer_types": ["full"] * LAYERS},
    "hy_v4_vl_text": {"indexer_types": ["full"] * LAYERS},
    "lfm2_moe": {"layer_types": ["full_attention"] * LAYERS},
    "ministral": {"head_dim": 128},
    "moonshine_streaming": {"num_key_value_heads": 8},
    "nemotron": {"num_key_value_heads": 8},
    "qwen3_omni_moe_talker_text": {"shared_expert_intermediate_size": 8, "head_dim": 128},
    "qwen3_omni_moe_text": {"head_dim": 128},
    "qwen4_exp_text": {
        "partial_rotary_factor": 0.25,
        "indexer_n_heads": 2,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 128,
        "indexer_budget": 8,
        "indexer_compress_ratio": 2,
    },
    "step3p5": {"sliding_window": 512},
    "t5_gemma_module": {"dropout_rate": 0.0},
    "t5gemma2_decoder": {"dropout_rate": 0.0},
    "t5gemma2_text": {"dropout_rate": 0.0},
    "zamba2": {"use_mem_rope": True, "layers_block_type": ["hybrid"] * LAYERS},
}


def starting_keys(model_type: str) -> Config:
    return {"model_type": model_type, "num_hidden_layers": LAYERS} | STARTING_KEYS.get(
        model_type, {}
    )
