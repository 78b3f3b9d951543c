#include "panels/inspector.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "export/npy.h"
#include "matrix/figure.h"
#include "panels/metadata_panel.h"
#include "panels/tensor_facts.h"
#include "plots/picture.h"
#include "plots/plots.h"

#include <QButtonGroup>
#include <QFileDialog>
#include <QGridLayout>
#include <QPushButton>
#include <QRegularExpression>
#include <QStackedWidget>

namespace tierscope::ui {

constexpr int kMostFacts = 14;

Inspector::Inspector(Document& document)
    : m_document(document)
    , m_detail(document, nullptr)
    , m_title(named(makeParagraph(), "inspectorTitle", tr("Tensor name")))
    , m_subtitle(makeParagraph({}, Tone::Muted))
    , m_insight(named(makeParagraph(), "insight", tr("What drives the error")))
    , m_statisticsTitle(named(makeLabel({}, Tone::Heading), "statisticsTitle", tr("Statistics")))
    , m_statistics(new QGridLayout)
    , m_sentence(makeParagraph({}, Tone::Muted))
    , m_saveButtons(makeSaveButtons())
{
    named(this, "inspector", tr("Tensor inspector"));
    m_title->setFont(scaledFont(font(), 1.12, QFont::DemiBold));
    auto* page = new QWidget;
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins(12, 2, 10, 10);
    layout->setSpacing(3);
    for (QLabel* label : {m_title, m_subtitle, m_insight})
        layout->addWidget(label);
    // Two lines, so that the plots stay put from one tensor to the next.
    m_insight->setMinimumHeight(2 * fontMetrics().lineSpacing());
    m_insight->setAlignment(Qt::AlignTop);
    const auto addPlot = [&](const QString& title, QComboBox* choice, QWidget* plot, int lines) {
        auto* heading = new QHBoxLayout;
        heading->addWidget(makeLabel(title, Tone::Heading), 1);
        if (choice) {
            setLook(choice, Look::Compact);
            heading->addWidget(choice);
        }
        layout->addSpacing(3);
        layout->addLayout(heading);
        plot->setMinimumHeight(lines * fontMetrics().height());
        layout->addWidget(savable(plot, document), lines);
    };
    auto* mapChoice =
        named(new Choice({tr("largest error"), tr("largest weight")}), "mapChoice", tr("What the map shows"));
    auto* axisChoice = named(new Choice({tr("per row"), tr("per column"), tr("per expert")}), "profileChoice",
                             tr("The axis that error is shown along"));
    addPlot(tr("MSE against bits per weight"), nullptr, makeErrorPlot(document), 11);
    addPlot(tr("Weights (log count)"), nullptr, makeHistogram(m_detail), 6);
    addPlot(tr("Rows × columns"), mapChoice, makeTensorMap(m_detail, *mapChoice), 8);
    addPlot(tr("MSE"), axisChoice, makeErrorProfile(m_detail, *axisChoice), 5);

    layout->addWidget(m_statisticsTitle);
    layout->addLayout(m_statistics);
    m_statistics->setHorizontalSpacing(10);
    for (int place = 0; place < 2 * kMostFacts; ++place) {
        QLabel* label = makeLabel({}, place % 2 == 0 ? Tone::Muted : Tone::Normal);
        label->setAlignment(place % 2 == 0 ? Qt::AlignLeft : Qt::AlignRight);
        m_statistics->addWidget(label, place / 4, place % 4);
    }
    layout->addWidget(m_sentence);
    layout->addWidget(m_saveButtons);
    setWidget(page);
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    connect(&m_detail, &TensorDetail::changed, this, &Inspector::refresh);
    connect(&document, &Document::figuresChanged, this, &Inspector::showStatistics);
    refresh();
}

QSize Inspector::sizeHint() const
{
    return {fontMetrics().averageCharWidth() * 39, 400};
}

QWidget* Inspector::makeSaveButtons()
{
    auto* row = new QWidget;
    auto* layout = new QHBoxLayout(row);
    layout->setContentsMargins(0, 4, 0, 0);
    layout->addWidget(makeLabel(tr("Save as .npy"), Tone::Heading), 1);
    for (const bool decoded : {false, true}) {
        auto* button =
            named(new QPushButton(decoded ? tr("Decoded…") : tr("Original…")), decoded ? "saveDecoded" : "saveOriginal",
                  decoded ? tr("Save the decoded values") : tr("Save the original values"));
        connect(button, &QPushButton::clicked, this, [this, decoded] { save(decoded); });
        layout->addWidget(button);
    }
    return row;
}

void Inspector::refresh()
{
    const auto index = m_document.current();
    m_title->setText(index ? qs(m_document.tensor(*index).label) : tr("No tensor selected"));
    m_insight->setText(m_detail.detail() ? insightInto(*m_detail.detail()) : QString());
    m_saveButtons->setEnabled(m_detail.detail() != nullptr);
    m_subtitle->clear();
    m_sentence->clear();
    showStatistics();
    if (!index)
        return;
    const Tensor& tensor = m_document.tensor(*index);
    const Outcome& outcome = m_document.outcome(*index);
    const QString change = outcome.tier == tensor.tier ? qs(tensor.type) : qs(tensor.type) + " → " + qs(outcome.name);
    m_subtitle->setText(
        QString("%1 · %2 · %3").arg(capitalised(qs(roleName(tensor.role))), qs(formatShape(tensor.shape)), change));
    if (outcome.tier)
        m_sentence->setText(qs(outcome.name) + ": " + qs(outcome.tier->sentence));
}

void Inspector::showStatistics()
{
    const Detail* detail = m_detail.detail();
    const auto index = m_document.current();
    std::vector<Fact> facts = detail ? factsOf(*detail, m_detail.tier()) : std::vector<Fact>();
    if (detail && index) {
        const Totals totals = totalsOf(m_document, {&*index, 1}, nullptr);
        for (const Figure figure : {Figure::Mse, Figure::Snr, Figure::OutputError}) {
            if (figure != Figure::OutputError || m_document.plan().options.hasFeedback(*index))
                facts.push_back({infoOf(figure).name, totals.text(figure), infoOf(figure).explanation});
        }
    }
    m_statisticsTitle->setText(detail && !detail->isComplete ? tr("Statistics, from some of the rows")
                                                             : tr("Statistics"));
    for (int place = 0; place < 2 * kMostFacts; ++place) {
        auto* label = static_cast<QLabel*>(m_statistics->itemAtPosition(place / 4, place % 4)->widget());
        const Fact fact = place / 2 < std::ssize(facts) ? facts[static_cast<size_t>(place / 2)] : Fact();
        label->setText(place % 2 == 0 ? fact.name : fact.value);
        label->setToolTip(fact.name.isEmpty() ? QString() : plainTooltip(fact.explanation, fact.name));
        // The first four rows are always there, so that the panel does not jump while it reads.
        label->setVisible(place < 16 || !fact.name.isEmpty());
    }
}

void Inspector::save(bool decoded)
{
    const size_t index = m_document.current().value_or(0);
    QString name =
        qs(m_document.tensor(index).label) + (decoded ? "." + qs(m_document.outcome(index).name) : QString());
    name.replace(QRegularExpression(R"([^\w.-])"), "_");
    const QString path =
        QFileDialog::getSaveFileName(this, tr("Save the tensor"), name + ".npy", tr("NumPy arrays (*.npy)"));
    if (path.isEmpty())
        return;
    m_document.writeFile(
        pathOf(path),
        [model = m_document.sharedModel(), plan = m_document.plan(), index, decoded,
         path](const std::stop_token& stop) { writeNpy(*model, index, plan, decoded, pathOf(path), {.stop = stop}); });
}

QWidget* makeInspectorPages(Document& document)
{
    auto* whole = new QWidget;
    auto* pages = new QStackedWidget;
    pages->addWidget(new Inspector(document));
    pages->addWidget(new MetadataPanel(document));
    auto* switches = new QHBoxLayout;
    switches->setContentsMargins(12, 2, 10, 2);
    auto* group = new QButtonGroup(whole);
    for (const auto& [name, text] : {std::pair("inspectTensor", QObject::tr("This tensor")),
                                     std::pair("inspectModel", QObject::tr("The model"))}) {
        auto* button = named(new QPushButton(text), name, text);
        button->setCheckable(true);
        button->setChecked(group->buttons().isEmpty());
        setLook(button, Look::Compact);
        group->addButton(button, static_cast<int>(group->buttons().size()));
        switches->addWidget(button);
    }
    QObject::connect(group, &QButtonGroup::idClicked, pages, &QStackedWidget::setCurrentIndex);
    auto* layout = new QVBoxLayout(whole);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    layout->addLayout(switches);
    layout->addWidget(pages, 1);
    return whole;
}

} // namespace tierscope::ui
