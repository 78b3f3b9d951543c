#pragma once

#include "analysis/detail.h"
#include "document/document.h"

namespace tierscope::ui {

/// Keeps a Detail of the document's current tensor at the tier in view or, if that cannot be measured, its planned one:
/// first from some bands of rows, then from all.
class TensorDetail : public QObject {
    Q_OBJECT

public:
    TensorDetail(Document& document, QObject* parent);

    const Document& document() const { return m_document; }
    /// Null while there is none, and whyAbsent() then says so in words.
    const Detail* detail() const { return m_detail.get(); }
    QString whyAbsent() const;
    /// The tier that changes the tensor, or null if it is copied.
    const Tier* tier() const { return m_tier; }

    /// Asks for a finer map of a part of the tensor.
    void zoomTo(const Region& region);
    const TensorMap* zoomedMap() const { return m_zoomed ? &m_zoomed->map : nullptr; }

signals:
    void changed();

private:
    void follow();
    void request(Job& job, std::shared_ptr<const Detail>& result, const Region& region, bool isFirstLook);

    Document& m_document;
    std::optional<size_t> m_tensor;
    const Tier* m_tier = nullptr;
    PlanOptions m_options;
    std::shared_ptr<const Detail> m_detail;
    std::shared_ptr<const Detail> m_zoomed;
    QString m_failure;
    Job m_job;
    Job m_zoomJob;
};

} // namespace tierscope::ui
