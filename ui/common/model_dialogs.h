#pragma once

#include "actions/find_model.h"

#include <QWidget>

namespace tierscope::ui {

using TakeName = std::function<void(const QString&)>;

/// What was typed where a Hub name is expected, as a name that opens: "OWNER/REPO" needs no "hf:" there.
QString asHubName(const QString& typed);

/// A file's own name, or the last step of a Hub name without its revision.
QString shortNameOf(const QString& name);

// These return at once, and call `take` only if the user chooses.
void askForHubName(QWidget* parent, const QString& title, const TakeName& take);
void askWhichModel(QWidget* parent, const std::vector<SeveralModels::Choice>& choices, const TakeName& take);

/// The work's result or, where a name stood for several models, those.
template <typename Result>
struct OrChoices {
    std::optional<Result> result;
    std::vector<SeveralModels::Choice> choices;
};

template <typename Work>
auto resultOrChoices(Work work) -> OrChoices<decltype(work())>
try {
    return {work()};
} catch (const SeveralModels& several) {
    return {std::nullopt, several.choices()};
}

} // namespace tierscope::ui
