#include "compare/damage_view.h"

#include "base/text.h"
#include "common/widgets.h"

#include <QTextTable>

#include <numeric>

namespace tierscope::ui {
namespace {

constexpr size_t kLeastPassageTokens = 20;
constexpr size_t kMostPassageTokens = 60;
constexpr size_t kMostPassages = 40;
/// The divergence that gets the full colour.
constexpr double kRuinousDivergence = 1;

struct Passage {
    size_t first = 0;
    size_t end = 0;
    double divergence = 0;
};

/// Cut at the ends of sentences where that is possible, and never across chunks.
std::vector<Passage> worstPassages(const std::vector<std::string>& texts, const TokenScores& scores)
{
    std::vector<Passage> passages;
    for (size_t first = 0, end = 1; end <= texts.size(); ++end) {
        const bool endsSentence = texts[end - 1].find_first_of(".!?\n") != std::string::npos;
        if (end % scores.tokensPerChunk != 0 && end - first < (endsSentence ? kLeastPassageTokens : kMostPassageTokens))
            continue;
        const auto divergences = std::span(scores.divergences).subspan(first, end - first);
        if (end - first >= kLeastPassageTokens / 2 || passages.empty())
            passages.push_back(
                {first, end,
                 std::reduce(divergences.begin(), divergences.end()) / static_cast<double>(divergences.size())});
        first = end;
    }
    std::ranges::stable_sort(passages, std::greater(), &Passage::divergence);
    passages.resize(std::min(passages.size(), kMostPassages));
    return passages;
}

QTextCharFormat mutedFormat(bool isBold = false)
{
    QTextCharFormat format;
    format.setForeground(QColor(0x7A8494));
    format.setFontWeight(isBold ? QFont::DemiBold : QFont::Normal);
    return format;
}

void startParagraph(QTextCursor& cursor)
{
    QTextBlockFormat spaced;
    spaced.setTopMargin(5);
    cursor.insertBlock(spaced, {});
}

} // namespace

DamageView::DamageView()
{
    named(this, "damageView", tr("Where it differs from the original"));
    setFrameShape(NoFrame);
    setTabChangesFocus(true);
}

void DamageView::showNotice(const QString& text)
{
    clear();
    QTextCursor(document()).insertText(text, mutedFormat());
}

void DamageView::showPassages(const Evaluation& evaluation, const TokenScores& scores)
{
    clear();
    QTextCursor cursor(document());
    if (evaluation.tokenTexts.size() != scores.divergences.size())
        return cursor.insertText(tr("Give a prompt and score again to see the text."), mutedFormat());
    cursor.beginEditBlock();
    cursor.insertText(tr("The stronger a token's colour, the higher the KL divergence there."), mutedFormat());
    for (const auto& [first, end, divergence] : worstPassages(evaluation.tokenTexts, scores)) {
        startParagraph(cursor);
        cursor.insertText(qs(formatFigure(divergence)) + "  ", mutedFormat(true));
        for (size_t token = first; token < end; ++token) {
            QTextCharFormat shaded;
            // See-through, so that it suits either palette.
            const double strength = std::pow(std::min(scores.divergences[token] / kRuinousDivergence, 1.0), 0.7);
            shaded.setBackground(QColor(245, 130, 40, qRound(220 * strength)));
            shaded.setToolTip(tr("KL divergence %1").arg(qs(formatFigure(scores.divergences[token]))));
            cursor.insertText(qs(evaluation.tokenTexts[token]).replace('\n', ' '), shaded);
        }
    }
    cursor.endEditBlock();
    moveCursor(QTextCursor::Start);
}

void DamageView::showContinuations(const QString& prompt, const QString& original, const QString& name,
                                   const QString& own)
{
    clear();
    QTextTableFormat halves;
    halves.setBorder(0);
    halves.setCellPadding(10);
    halves.setColumnWidthConstraints(QList<QTextLength>(2, QTextLength(QTextLength::PercentageLength, 50)));
    const QTextTable* table = QTextCursor(document()).insertTable(1, 2, halves);
    const std::array texts{prompt + original, prompt + own};
    const qsizetype shared = std::ranges::mismatch(texts[0], texts[1]).in1 - texts[0].begin();
    // They part at the start of a word.
    const qsizetype alike = texts[0] == texts[1] ? shared : texts[0].first(shared).lastIndexOf(' ') + 1;
    for (const size_t side : {0U, 1U}) {
        QTextCursor cursor = table->cellAt(0, static_cast<int>(side)).firstCursorPosition();
        cursor.insertText(side == 0 ? tr("The original") : name, mutedFormat(true));
        startParagraph(cursor);
        cursor.insertText(texts.at(side).first(alike), mutedFormat());
        cursor.insertText(texts.at(side).sliced(alike), {});
    }
}

void DamageView::showMovedInputs(const Evaluation::Result& result)
{
    clear();
    QTextCursor cursor(document());
    cursor.beginEditBlock();
    cursor.insertText(tr("The inputs that moved most, by %1.").arg(qs(metricOf(result.scores))), mutedFormat());
    for (const auto& [input, damage, before, after] : mostMovedOf(result.scores)) {
        startParagraph(cursor);
        cursor.insertText(qs(formatFigure(damage)) + "  ", mutedFormat(true));
        cursor.insertText(qs(input), {});
        if (!before.empty() || !after.empty())
            cursor.insertText(before == after ? tr("   still: %1").arg(qs(after))
                                              : tr("\u2028was: %1\u2028now: %2").arg(qs(before), qs(after)),
                              mutedFormat());
    }
    cursor.endEditBlock();
    moveCursor(QTextCursor::Start);
}

} // namespace tierscope::ui
