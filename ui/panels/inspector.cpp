#include "panels/inspector.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "matrix/figure.h"
#include "plots/plots.h"

#include <QVBoxLayout>

namespace tierscope::ui {

Inspector::Inspector(Document& document)
    : m_document(document)
    , m_title(named(makeParagraph(), "inspectorTitle", tr("Tensor name")))
    , m_subtitle(makeParagraph({}, Tone::Muted))
    , m_figures(makeParagraph())
    , m_sentence(makeParagraph({}, Tone::Muted))
{
    named(this, "inspector", tr("Tensor inspector"));
    m_title->setFont(scaledFont(font(), 1.12, QFont::DemiBold));
    auto* page = new QWidget;
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins(12, 10, 10, 10);
    layout->setSpacing(4);
    layout->addWidget(m_title);
    layout->addWidget(m_subtitle);
    layout->addSpacing(6);
    layout->addWidget(makeLabel(tr("MSE against bits per weight"), Tone::Heading));
    QWidget* plot = makeErrorPlot(document);
    plot->setMinimumHeight(220);
    plot->setMaximumHeight(340);
    layout->addWidget(plot, 10);
    layout->addWidget(makeLabel(tr("As planned"), Tone::Heading));
    layout->addWidget(m_figures);
    layout->addWidget(m_sentence);
    layout->addStretch(1);
    setWidget(page);
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    page->setBackgroundRole(QPalette::Base);
    for (const auto signal : {&Document::selectionChanged, &Document::planChanged, &Document::figuresChanged})
        connect(&document, signal, this, &Inspector::refresh);
    refresh();
}

QSize Inspector::sizeHint() const
{
    return {fontMetrics().averageCharWidth() * 48, 400};
}

void Inspector::refresh()
{
    const auto index = m_document.current();
    if (!index) {
        m_title->setText(tr("No tensor selected"));
        for (QLabel* label : {m_subtitle, m_figures, m_sentence})
            label->clear();
        return;
    }
    const Tensor& tensor = m_document.tensor(*index);
    const Outcome& outcome = m_document.outcome(*index);
    m_title->setText(qs(tensor.label));
    const QString change = outcome.tier == tensor.tier ? qs(tensor.type) : qs(tensor.type) + " → " + qs(outcome.name);
    m_subtitle->setText(
        QString("%1 · %2 · %3").arg(capitalised(qs(roleName(tensor.role))), qs(formatShape(tensor.shape)), change));
    m_figures->setText(totalsOf(m_document, {&*index, 1}, nullptr).description());
    m_sentence->setText(outcome.tier ? qs(outcome.name) + ": " + qs(outcome.tier->sentence) : QString());
}

} // namespace tierscope::ui
