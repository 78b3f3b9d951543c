#pragma once

#include "common/widgets.h"
#include "eval/workload/workload_files.h"
#include "model/model.h"

namespace tierscope::ui {

/// What to run a model on: the built-in text or questions, or the user's own file, which choosing asks for.
class WorkloadChoice : public Choice {
public:
    WorkloadChoice(const Model& model, const char* name);

    /// With the orderings of the settings.
    WorkloadRequest request() const;

private:
    void choose(int index);

    QString m_folder;
    /// One for each item above the separator.
    std::vector<WorkloadRequest> m_requests;
    int m_chosen = 0;
};

} // namespace tierscope::ui
