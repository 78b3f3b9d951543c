#include "report/comparison_report.h"

#include "base/text.h"
#include "report/text_table.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {

std::string comparisonAsText(const Model& model, const Comparison& comparison)
{
    std::vector<TextRow> lines(model.tensors().size());
    for (const Compared& compared : comparison.tensors) {
        const Tensor& tensor = model.tensors()[compared.tensor];
        if (tensor.isAdjustable() || compared.mse > 0)
            lines[compared.tensor] = {tensor.label, compared.type,
                                      formatBits(bitsPerWeight(compared.bytes, tensor.weights())),
                                      formatError(compared.mse), formatError(compared.relativeError)};
    }
    std::vector<TextRow> table{{"Tensor", "Type", "Bits", "MSE", "Relative error"}};
    for (const size_t index : readingOrder(model.tensors())) {
        if (!lines[index].empty())
            table.push_back(std::move(lines[index]));
    }
    return alignedTable(table, "llr")
        + (comparison.missing.empty() ? "" : fmt::format("\nThe other file lacks {}.\n", listOf(comparison.missing)));
}

std::string comparisonAsJson(const Model& model, const Comparison& comparison)
{
    Json tensors = Json::array();
    for (const Compared& compared : comparison.tensors) {
        const Tensor& tensor = model.tensors()[compared.tensor];
        tensors.push_back({{"id", tensor.id},
                           {"name", tensor.name},
                           {"type", compared.type},
                           {"bytes", compared.bytes},
                           {"bpw", bitsPerWeight(compared.bytes, tensor.weights())},
                           {"mse", compared.mse},
                           {"relative_error", compared.relativeError}});
    }
    return jsonText({{"tensors", tensors}, {"missing", comparison.missing}});
}

} // namespace tierscope
