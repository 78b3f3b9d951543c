#pragma once

#include "eval/scoring/evaluation.h"

#include <QTextBrowser>

namespace tierscope::ui {

/// Where a version of the model differs from the original. All that it shows is plain text.
class DamageView : public QTextBrowser {
public:
    DamageView();

    /// The scored text, each token shaded by its divergence, with the worst passages first.
    void showPassages(const Evaluation& evaluation, const TokenScores& scores);
    void showContinuations(const QString& prompt, const QString& original, const QString& name, const QString& own);
    void showNotice(const QString& text);
    void showMovedInputs(const Evaluation::Result& result);
};

} // namespace tierscope::ui
