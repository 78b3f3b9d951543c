#include "document/tensor_detail.h"

namespace tierscope::ui {

/// In multiples of α. Out to the largest weight, the thresholds would be a few pixels apart.
constexpr double kTernaryReach = 3.5;

TensorDetail::TensorDetail(Document& document, QObject* parent)
    : QObject(parent)
    , m_document(document)
{
    connect(&document, &Document::selectionChanged, this, &TensorDetail::follow);
    connect(&document, &Document::planChanged, this, &TensorDetail::follow);
    connect(&document, &Document::viewedTierChanged, this, &TensorDetail::follow);
    follow();
}

QString TensorDetail::whyAbsent() const
{
    return m_failure.isEmpty() ? tr("Reading…") : m_failure;
}

void TensorDetail::follow()
{
    const auto tensor = m_document.current();
    const Target& target = m_document.model().target();
    const Tier* tier = tensor ? target.encodedTier(*tensor, m_document.plan()) : nullptr;
    if (const Tier* viewed = m_document.viewedTier(); tensor && viewed) {
        const Offer offer = target.offer(*tensor, *viewed, m_document.plan().options);
        tier = offer.copies ? nullptr : offer.codec ? viewed : tier;
    }
    if (tensor == m_tensor && tier == m_tier && m_document.plan().options == m_options)
        return;
    m_tensor = tensor;
    m_tier = tier;
    m_options = m_document.plan().options;
    m_job.cancel();
    m_zoomJob.cancel();
    m_detail = m_zoomed = nullptr;
    m_failure.clear();
    if (tensor && m_document.tensor(*tensor).isDecodable())
        request(m_job, m_detail, {0, 0, m_document.tensor(*tensor).extents}, true);
    emit changed();
}

void TensorDetail::zoomTo(const Region& region)
{
    if (m_detail && region != m_detail->map.region && (!m_zoomed || region != m_zoomed->map.region))
        request(m_zoomJob, m_zoomed, region, true);
}

void TensorDetail::request(Job& job, std::shared_ptr<const Detail>& result, const Region& region, bool isFirstLook)
{
    const size_t index = m_tensor.value_or(0);
    const CodecPtr codec = m_tier ? m_document.model().target().offer(index, *m_tier, m_options).codec : nullptr;
    const bool isGrid = codec && codec->traits().isGrid;
    const Source& source = m_document.model().source();
    // A sampled source's tensor is read whole only for a closer look, or once every figure is wanted exact.
    const bool goesOn =
        isFirstLook && (!source.isSampled() || &job == &m_zoomJob || m_document.effort() == Focus::Effort::Everything);
    const uint64_t firstLook = isGrid || source.isRemote() ? 200'000 : 2'500'000;
    const TensorFigures* tensorFigures = m_document.figuresOf(index);
    const DetailRequest wanted{m_document.tensor(index),
                               index,
                               codec,
                               m_options,
                               tensorFigures ? tensorFigures->statistics : std::nullopt,
                               region,
                               isFirstLook ? firstLook : UINT64_MAX,
                               m_tier && m_tier->showsSparsity ? kTernaryReach : HUGE_VAL};
    job.start(
        [model = m_document.sharedModel(), wanted](const std::stop_token& stop) {
            return std::make_shared<const Detail>(examine(wanted, {.stop = stop}));
        },
        [this, &job, &result, region, goesOn](std::shared_ptr<const Detail> detail) {
            result = std::move(detail);
            if (goesOn && !result->isComplete)
                request(job, result, region, false);
            emit changed();
        },
        [this](const QString& message) {
            m_failure = message;
            emit changed();
        });
}

} // namespace tierscope::ui
