#include "onnx/web/runtime_needs.h"

#include "onnx/file/element_types.h"
#include "onnx/weights/quantised_layouts.h"
#include "tiers/tier.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

enum NativeVersion : uint8_t { kNative21, kNative24, kNative26, kNative30, kNative32, kNoNative };
constexpr std::array kNativeVersions{"1.21", "1.24", "1.26", "1.30", "1.32", ""};

/// On the wasm back end.
enum PageVersion : uint8_t { kPage3, kPage4, kNoPage };
constexpr std::array kPageVersions{"3.8", "4.3", ""};

enum Feature : uint8_t {
    kIr10,
    kIr13,
    kIr14,
    kSparseTensors,
    kFloat8Weights,
    kOtherBitProducts,
    kTwoBitHalfProducts,
    kNibbleGather,
    kByteGather,
    kTwoBitGather,
    kSignedConvInteger,
    kUnsupported
};

struct Support {
    NativeVersion native;
    PageVersion page;
    /// For a version of the format: the last IR version and operator set that it covers.
    int64_t irVersion = 0;
    int64_t opset = 0;
};

/// The oldest runtimes that load each Feature. It follows ONNX Runtime 1.32 and transformers.js 4.3.2.
constexpr std::array<Support, kUnsupported + 1> kSupport{{
    {kNative21, kPage3, 10, 22}, // kIr10
    {kNative26, kPage4, 13, 26}, // kIr13
    {kNative32, kNoPage, 14, 28}, // kIr14
    {kNative21, kNoPage}, // kSparseTensors
    {kNative21, kNoPage}, // kFloat8Weights
    {kNative24, kPage4}, // kOtherBitProducts
    {kNative30, kPage4}, // kTwoBitHalfProducts
    {kNative21, kNoPage}, // kNibbleGather
    {kNative24, kNoPage}, // kByteGather
    {kNative30, kNoPage}, // kTwoBitGather
    {kNative26, kPage4}, // kSignedConvInteger
    {kNoNative, kNoPage}, // kUnsupported
}};

/// ort-wasm-simd-threaded.asyncify.wasm, as transformers.js 4.3.2 fetches it.
constexpr uint64_t kPageEngineBytes = 26'861'777;

} // namespace

void RuntimeNeeds::require(size_t feature, const std::string& why)
{
    const size_t native = kSupport[feature].native;
    const size_t page = kSupport[feature].page;
    if (native > m_native.version)
        m_native = {native, why};
    if (page > m_page.version)
        m_page = {page, why};
}

void RuntimeNeeds::addGraph(const GraphProto& graph, std::unordered_map<std::string_view, int>& types)
{
    if (graph.sparse_initializer_size() > 0)
        require(kSparseTensors, "sparse initializers");
    for (const TensorProto& tensor : graph.initializer())
        types[tensor.name()] = tensor.data_type();
    for (const NodeProto& node : graph.node()) {
        const auto typeOf = [&](int input) {
            const auto found = types.find(inputOf(node, input));
            return found == types.end() ? TensorProto::UNDEFINED : found->second;
        };
        const int64_t bits = intAttribute(node, "bits", 4);
        if (const int type = typeOf(0); (type >= kE4M3 && type <= kE5M2Fnuz) || type == kE2M1 || type > kInt2)
            require(type >= kE2M1 ? kUnsupported : kFloat8Weights, elementTypeName(type) + " weights");
        if (const std::string layout = unknownLayoutOf(node); !layout.empty())
            require(kUnsupported, fmt::format("{} with {}", node.op_type(), layout));
        if (isMicrosoftOp(node, "MatMulNBits")) {
            const auto blockSize = static_cast<size_t>(intAttribute(node, "block_size", 0));
            if (std::ranges::count(kBlockSizes, blockSize) == 0 || (bits != 2 && bits != 4 && bits != 8))
                require(kUnsupported, fmt::format("{}-bit MatMulNBits in blocks of {}", bits, blockSize));
            if (bits != 4)
                require(bits == 2 && typeOf(2) != TensorProto::FLOAT ? kTwoBitHalfProducts : kOtherBitProducts,
                        fmt::format("{}-bit MatMulNBits", bits));
        } else if (isMicrosoftOp(node, "GatherBlockQuantized")) {
            const bool isNibbles = typeOf(0) == kInt4 || typeOf(0) == kUint4;
            require(bits == 2 ? kTwoBitGather : isNibbles ? kNibbleGather : kByteGather, "GatherBlockQuantized");
        } else if (isOp(node, "ConvInteger") && typeOf(1) == TensorProto::INT8) {
            require(kSignedConvInteger, "ConvInteger with int8 weights");
        }
        for (const GraphProto* body : bodiesOf(node))
            addGraph(*body, types);
    }
}

void RuntimeNeeds::add(const Skeleton& skeleton)
{
    const ModelProto& model = skeleton.model;
    const int64_t opset = standardOpset(model.opset_import());
    const auto covers = [&](const Support& row) { return model.ir_version() <= row.irVersion && opset <= row.opset; };
    require(static_cast<size_t>(std::find_if(kSupport.begin(), kSupport.end() - 1, covers) - kSupport.begin()),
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
