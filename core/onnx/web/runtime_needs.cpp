#include "onnx/web/runtime_needs.h"

#include "onnx/file/element_types.h"
#include "tiers/tier.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

enum NativeVersion : uint8_t { kNative21, kNative24, kNative26, kNative30, kNoNative };
constexpr std::array kNativeVersions{"1.21", "1.24", "1.26", "1.30", ""};

/// On the wasm back end.
enum PageVersion : uint8_t { kPage3, kPage4, kNoPage };
constexpr std::array kPageVersions{"3.8", "4.3", ""};

/// ort-wasm-simd-threaded.asyncify.wasm, as transformers.js 4.3.2 fetches it.
constexpr uint64_t kPageEngineBytes = 26'861'777;

} // namespace

void RuntimeNeeds::require(size_t native, size_t page, const std::string& why)
{
    if (native > m_native.version)
        m_native = {native, why};
    if (page > m_page.version)
        m_page = {page, why};
}

void RuntimeNeeds::addGraph(const GraphProto& graph, std::unordered_map<std::string_view, int>& types)
{
    if (graph.sparse_initializer_size() > 0)
        require(kNative21, kNoPage, "sparse initializers");
    for (const TensorProto& tensor : graph.initializer())
        types[tensor.name()] = tensor.data_type();
    for (const NodeProto& node : graph.node()) {
        const auto typeOf = [&](int input) {
            const auto found = types.find(inputOf(node, input));
            return found == types.end() ? TensorProto::UNDEFINED : found->second;
        };
        const int64_t bits = intAttribute(node, "bits", 4);
        if (const int type = typeOf(0); (type >= kE4M3 && type <= kE5M2Fnuz) || type == kE2M1)
            require(type == kE2M1 ? kNoNative : kNative21, kNoPage, elementTypeName(type) + " weights");
        if (isMicrosoftOp(node, "MatMulNBits")) {
            const auto blockSize = static_cast<size_t>(intAttribute(node, "block_size", 0));
            if (std::ranges::count(kBlockSizes, blockSize) == 0 || (bits != 2 && bits != 4 && bits != 8))
                require(kNoNative, kNoPage, fmt::format("{}-bit MatMulNBits in blocks of {}", bits, blockSize));
            if (bits != 4)
                require(bits == 2 && typeOf(2) != TensorProto::FLOAT ? kNative30 : kNative24, kPage4,
                        fmt::format("{}-bit MatMulNBits", bits));
        } else if (isMicrosoftOp(node, "GatherBlockQuantized")) {
            require(bits == 2                                       ? kNative30
                        : typeOf(0) == kInt4 || typeOf(0) == kUint4 ? kNative21
                                                                    : kNative24,
                    kNoPage, "GatherBlockQuantized");
        } else if (isOp(node, "ConvInteger") && typeOf(1) == TensorProto::INT8) {
            require(kNative26, kPage4, "ConvInteger with int8 weights");
        }
        for (const GraphProto* body : bodiesOf(node))
            addGraph(*body, types);
    }
}

void RuntimeNeeds::add(const Skeleton& skeleton)
{
    const ModelProto& model = skeleton.model;
    const int64_t opset = standardOpset(model.opset_import());
    const bool isTooNew = model.ir_version() > 13 || opset > 26;
    if (model.ir_version() > 10 || opset > 22)
        require(isTooNew ? kNoNative : kNative26, isTooNew ? kNoPage : kPage4,
                fmt::format("IR version {} with operator set {}", model.ir_version(), opset));
    std::unordered_map<std::string_view, int> types;
    for (size_t root = 0; root < skeleton.rootCount(); ++root)
        addGraph(skeleton.root(root), types);
}

RuntimeDownload RuntimeNeeds::result() const
{
    return {"transformers.js 4.3 wasm",
            kPageEngineBytes,
            {{"ONNX Runtime", kNativeVersions[m_native.version], m_native.why},
             {"transformers.js", kPageVersions[m_page.version], m_page.why}}};
}

} // namespace tierscope::onnx
