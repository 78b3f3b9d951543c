#include "inspector/inspector.h"

#include "base/text.h"
#include "common/save_dialog.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "export/npy.h"
#include "inspector/tensor_facts.h"
#include "inspector/tier_choice.h"
#include "matrix/figure.h"
#include "plots/picture.h"
#include "plots/plots.h"

#include <QGridLayout>
#include <QPushButton>
#include <QRegularExpression>

namespace tierscope::ui {

constexpr int kMostFacts = 12;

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
    , m_choice(new TierChoice(document))
    , m_values(new QWidget)
{
    named(this, "inspector", tr("Tensor inspector"));
    m_title->setFont(scaledFont(font(), 1.12, QFont::DemiBold));
    auto* page = new QWidget;
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins(12, 2, 10, 10);
    layout->setSpacing(3);
    for (QWidget* part : std::initializer_list<QWidget*>{m_title, m_subtitle, m_insight, m_choice, m_values})
        layout->addWidget(part, part == m_values ? 100 : 0);
    layout->addStretch(1);
    layout = new QVBoxLayout(m_values);
    layout->setContentsMargins({});
    layout->setSpacing(3);
    // Two lines, so that the plots stay put from one tensor to the next.
    m_insight->setMinimumHeight(2 * fontMetrics().lineSpacing());
    m_insight->setAlignment(Qt::AlignTop);
    const auto addPlot = [&](const QString& title, QComboBox* choice, QWidget* plot, int lines) {
        auto* section = new QWidget;
        auto* grid = new QGridLayout(section);
        grid->setContentsMargins(0, 3, 0, 0);
        grid->setSpacing(2);
        grid->addWidget(makeLabel(title, Tone::Heading), 0, 0);
        if (choice) {
            setLook(choice, Look::Compact);
            grid->addWidget(choice, 0, 1);
        }
        plot->setMinimumHeight(lines * fontMetrics().height());
        grid->addWidget(savable(plot, document), 1, 0, 1, 2);
        grid->setColumnStretch(0, 1);
        grid->setRowStretch(1, 1);
        layout->addWidget(section, lines);
        return section;
    };
    auto* mapChoice =
        named(new Choice({tr("largest error"), tr("largest weight")}), "mapChoice", tr("What the map shows"));
    auto* axisChoice = named(new Choice({tr("per row"), tr("per column"), tr("per expert")}), "profileChoice",
                             tr("The axis that error is shown along"));
    addPlot(tr("Weights"), nullptr, makeHistogram(m_detail), 7);
    addPlot(tr("MSE against bits per weight"), nullptr, makeErrorPlot(document), 10);
    m_inputs = addPlot(tr("Activations by input channel"), nullptr, makeInputProfile(m_detail), 6);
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
    connect(&document, &Document::planChanged, this, &Inspector::refresh);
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
    const bool hasValues = index && m_document.tensor(*index).isDecodable();
    m_title->setText(index ? qs(m_document.tensor(*index).label) : tr("No tensor selected"));
    m_subtitle->setText(tr("Click one in the overview or the matrix."));
    m_insight->setText(m_detail.detail()         ? insightInto(*m_detail.detail())
                           : index && !hasValues ? tr("Its values cannot be read.")
                                                 : QString());
    m_saveButtons->setEnabled(m_detail.detail() != nullptr);
    m_choice->setVisible(hasValues);
    m_values->setVisible(hasValues);
    if (!index)
        return;
    m_inputs->setVisible(m_document.plan().options.isWeighted(*index));
    showStatistics();
    const Tensor& tensor = m_document.tensor(*index);
    m_subtitle->setText(
        QString("%1 · %2 · %3")
            .arg(capitalised(qs(roleName(tensor.role))), qs(formatShape(tensor.shape)), qs(tensor.type)));
    const Tier* tier = m_detail.tier();
    m_sentence->setText(tier ? qs(tier->name) + ": " + qs(tier->sentence) : QString());
}

void Inspector::showStatistics()
{
    const Detail* detail = m_detail.detail();
    const std::vector<Fact> facts = detail ? factsOf(*detail, m_detail.tier()) : std::vector<Fact>();
    m_statisticsTitle->setText(detail && !detail->isComplete ? tr("Statistics, from some of the rows")
                                                             : tr("Statistics"));
    for (int place = 0; place < 2 * kMostFacts; ++place) {
        auto* label = static_cast<QLabel*>(m_statistics->itemAtPosition(place / 4, place % 4)->widget());
        const Fact fact = place / 2 < std::ssize(facts) ? facts[static_cast<size_t>(place / 2)] : Fact();
        label->setText(place % 2 == 0 ? fact.name : fact.value);
        label->setToolTip(fact.name.isEmpty() ? QString() : plainTooltip(fact.explanation, fact.name));
        // The first three rows are always there, so that the panel does not jump while it reads.
        label->setVisible(place < 12 || !fact.name.isEmpty());
    }
}

void Inspector::save(bool decoded)
{
    const size_t index = m_document.current().value_or(0);
    QString name = qs(m_document.tensor(index).label)
        + (decoded ? "." + qs(m_detail.tier() ? m_detail.tier()->name : m_document.tensor(index).type) : QString());
    name.replace(QRegularExpression(R"([^\w.-])"), "_");
    const QString path = askWhereToSave(*this, {tr("Save the tensor"), name + ".npy", tr("NumPy arrays (*.npy)")});
    if (path.isEmpty())
        return;
    Plan plan = m_document.plan();
    plan.tensors[index].tier = m_detail.tier();
    m_document.writeFile(pathOf(path),
                         [model = m_document.sharedModel(), plan, index, decoded, path](const std::stop_token& stop) {
                             writeNpy(*model, index, plan, decoded, pathOf(path), {.stop = stop});
                         });
}

} // namespace tierscope::ui
