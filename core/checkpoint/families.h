#pragma once

#include "checkpoint/text_model.h"

/// Each family declares its tensors with their shapes, and writes its keys, as llama.cpp 1.0.0 reads them.
namespace tierscope::checkpoint {

// llama_families.cpp
/// Also Mistral, Mixtral, SmolLM3 and Granite.
void convertLlama(TextModel& model);
void convertPhi3(TextModel& model);
void convertGptOss(TextModel& model);

// qwen_families.cpp
/// Qwen2, Qwen3 and Qwen3-VL, dense or mixtures.
void convertQwen(TextModel& model);
void convertQwen35(TextModel& model);

// gemma_families.cpp
/// Gemma 2 and 3.
void convertGemma(TextModel& model);
void convertGemma4(TextModel& model);

// early_families.cpp
void convertGpt2(TextModel& model);
void convertNeox(TextModel& model);
void convertBert(TextModel& model);

} // namespace tierscope::checkpoint
