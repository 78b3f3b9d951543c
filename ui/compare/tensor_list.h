#pragma once

#include "document/document.h"

#include <QTreeWidget>

namespace tierscope::ui {

/// A table with a row for each of some tensors, whose selection follows the document's and leads it.
class TensorList : public QTreeWidget {
public:
    using Line = std::pair<size_t, QStringList>;

    explicit TensorList(Document& document);

    /// They are shown in reading order. The first column is the tensor's label, and `headers` name the others.
    void setLines(const QStringList& headers, const std::vector<Line>& lines);

private:
    void followDocument();

    Document& m_document;
    std::vector<size_t> m_tensors;
    bool m_isSyncing = false;
};

} // namespace tierscope::ui
