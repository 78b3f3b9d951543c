#pragma once

#include "common/widgets.h"
#include "document/document.h"

namespace tierscope::ui {

/// What a document's model is run on: the built-in text or questions, or the user's own files, which choosing asks for.
class WorkloadChoice : public Choice {
public:
    explicit WorkloadChoice(Document& document);

    /// Asks for a folder, if the model reads pictures or sound and none is chosen. False if the user declines.
    bool askForWhatTheModelReads();

private:
    void choose(int index);
    bool ask(Workload::Kind kind, bool isFolder);

    Document& m_document;
    QString m_folder;
    /// One for each item above the separator.
    std::vector<WorkloadRequest> m_requests;
    int m_chosen = 0;
};

/// The document's workload, with the orderings of the settings.
RunChoice runChoiceOf(const Document& document);

} // namespace tierscope::ui
