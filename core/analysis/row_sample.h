#pragma once

#include "model/tensor_encoder.h"

namespace tierscope {

/// A few whole rows from across a tensor. They miss its outliers, which a survey's runs find, but they show what
/// feedback does to the errors, which runs cannot.
class RowSample {
public:
    RowSample(const Tensor& tensor, TileReader& reader, Access access);

    /// Changes the whole tensor's sums from plain rounding as feedback changes those of these rows.
    ErrorSums withFeedback(const ErrorSums& plain, const TensorEncoder& encoder, Workspace& workspace) const;

private:
    struct Rows {
        size_t expert = 0;
        std::vector<float> values;
    };

    size_t m_columns;
    uint64_t m_tensorRows;
    std::vector<Rows> m_experts;
    mutable std::once_flag m_signalIsKnown;
    mutable double m_outputPerWeighted = 1;
};

} // namespace tierscope
