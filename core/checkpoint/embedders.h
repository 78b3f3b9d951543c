#pragma once

#include "checkpoint/conversion.h"
#include "checkpoint/tokenizer_files.h"

/// Language models that give embeddings or scores, which their config does not show.
namespace tierscope::checkpoint {

/// Returns whether the folder names a pooling.
bool describePooling(Folder& folder, ConvertedFile& file);

/// Qwen3-Reranker is saved as a chat model, and only its name and its card tell it apart.
bool isQwenReranker(const Checkpoint& checkpoint);
/// Its score is how much likelier "yes" is than "no" as the answer to its prompt.
void makeReranker(const TokenizerFiles& files, const Tokens& tokens, ConvertedFile& file);

} // namespace tierscope::checkpoint
